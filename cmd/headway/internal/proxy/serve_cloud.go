package proxy

import (
	"context"

	"github.com/headway/headway/cmd/headway/internal/cloud"
)

// A servedCloud is the cloud proxy of [Serve], with the file that leads to it. A nil
// one does nothing.
type servedCloud struct {
	proxy *cloud.Proxy
	file  *cloud.EnvFile
}

// startCloud starts the cloud proxy, if there is to be one. It gets the address of
// --listen unless a cluster is served there.
func (o ServeOptions) startCloud(notify func(string)) (*servedCloud, error) {
	if o.Cloud == nil {
		return nil, nil
	}
	file, err := cloud.NewEnvFile(o.WriteEnv)
	if err != nil {
		return nil, err
	}
	opts := *o.Cloud
	opts.Dir, opts.Notify = file.Dir, notify
	if o.WriteKubeconfig == "" && o.Listen != "" {
		opts.Listener, err = listenLoopback(o.Listen)
	}
	var proxy *cloud.Proxy
	if err == nil {
		proxy, err = cloud.Start(opts)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &servedCloud{proxy, file}, nil
}

// publish writes the file, and returns facts for the log.
func (c *servedCloud) publish(path string) (facts []any, err error) {
	if c == nil {
		return nil, nil
	}
	return []any{"cloud", c.proxy.Address(), "env", path}, c.file.Write(c.proxy.Environ())
}

func (c *servedCloud) failed() <-chan error {
	if c == nil {
		return nil
	}
	return c.proxy.Failed()
}

// drain removes the file, and returns how many calls were unfinished when ctx ended.
func (c *servedCloud) drain(ctx context.Context) int64 {
	if c == nil {
		return 0
	}
	c.file.Withdraw()
	return c.proxy.Drain(ctx)
}

func (c *servedCloud) summary() (calls uint64, lines []string) {
	if c == nil {
		return 0, nil
	}
	return c.proxy.Requests(), c.proxy.Summary()
}

func (c *servedCloud) close() {
	if c != nil {
		c.proxy.Close()
		c.file.Close()
	}
}
