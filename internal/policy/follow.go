package policy

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"

	"github.com/headway/headway/internal/filewatch"
)

// fileAt reads one byte past the limit, so that Parse can refuse the file.
func fileAt(path string) filewatch.File {
	return filewatch.File{Path: path, MaxBytes: MaxFileSize + 1}
}

// Load reads a policy file once. An empty file is the default policy.
func Load(path string) (Policy, error) {
	data, err := fileAt(path).Read()
	if err != nil {
		return Policy{}, err
	}
	return Parse(path, data)
}

// Watch applies a policy file, and then each good edit of it until ctx ends. If the
// file can't be used at first, it returns why and watches nothing.
func Watch(ctx context.Context, path string, log logr.Logger, apply func(Policy) error) error {
	f := followed{path: path, apply: apply}
	first := fileAt(path).Look()
	if err := f.use(first); err != nil {
		return err
	}
	go fileAt(path).Follow(ctx, first, func(v filewatch.Version) { f.report(log, f.use(v)) })
	return nil
}

// NewFollower is [Watch] for an owner that has no context and may have no idle
// goroutine. A file that can't be used at first is logged, and followed too.
//
// Many owners may follow one file, so a version is logged only if isNews says so. One
// that starts while the file is bad or empty gets the policy that the others kept.
func NewFollower(path string, log logr.Logger, busy func() bool, apply func(Policy) error, isNews func(topic, state string) bool) *filewatch.Follower {
	f := followed{path: path, apply: func(p Policy) error {
		lastGood.Store(path, p)
		return apply(p)
	}}
	return filewatch.NewFollower(fileAt(path), busy, func(v filewatch.Version) {
		kept, known := lastGood.Load(path)
		inherits := known && !f.looked
		f.looked = f.looked || known
		err := f.use(v)
		if err != nil && inherits {
			_ = apply(kept.(Policy)) // Another owner has applied it, so it is valid.
		}
		if isNews("file "+path, v.Digest()) {
			f.report(log, err)
		}
	})
}

// lastGood maps a path to the last Policy that a Follower applied. It is global because
// the file is named by the environment, and every Wrap of the process follows it.
var lastGood sync.Map

// followed applies the versions of one file, one at a time.
type followed struct {
	path   string
	apply  func(Policy) error
	looked bool // at an earlier version
}

// use refuses a file that has become empty. That is what a failed generator or a full
// disk leaves, and taking it for the default policy would lift every cap.
func (f *followed) use(v filewatch.Version) error {
	edited := f.looked
	f.looked = true
	if v.Err != nil {
		return v.Err
	}
	doc, err := parse(f.path, v.Data)
	if err != nil {
		return err
	}
	if edited && !doc.found {
		return fmt.Errorf(`%s: the file is empty; for the default policy, write "version: 1"`, f.path)
	}
	return f.apply(doc.policy)
}

func (f *followed) report(log logr.Logger, err error) {
	if err != nil {
		log.Error(err, "Headway can't use the policy file, and keeps the last good policy or else the defaults", "path", f.path)
		return
	}
	log.Info("Headway applied the policy file", "path", f.path)
}
