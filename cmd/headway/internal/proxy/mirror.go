package proxy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// mirrorEvery is how often the files are looked at. An edit is carried over within
	// two looks, which is less time than kubectl takes to start.
	mirrorEvery = 4 * time.Millisecond
	// removalDelay is how long a file must rest before we believe that users were
	// removed from it, and not that a slow writer has yet to reach them.
	removalDelay = 500 * time.Millisecond
	// settleTimeout bounds the wait for a file that keeps changing, or stays locked.
	settleTimeout = 2 * time.Second
)

// A mirror keeps a stand-in kubeconfig and the real files in step while a command
// runs. What the command changes in the stand-in, as with use-context, is changed
// in the real files, and what anyone changes in those appears in the stand-in.
type mirror struct {
	server *Server
	path   string // of the stand-in
	scope  scope
	// replaceable says that the user named the one real file, so that a command which
	// overwrites $KUBECONFIG would have overwritten it.
	replaceable bool

	mu    sync.Mutex
	real  *kubeconfig
	flags Source
	// ownNamespace are the contexts whose namespace the command has set, over --namespace.
	ownNamespace map[string]string
	// data is the stand-in as we last wrote or read it, and config the same, parsed.
	data   []byte
	config *clientcmdapi.Config
	// seen has the stamps of the stand-in and the real files at the last look, and
	// done has those that we have dealt with.
	seen, done []stamp
	seenSince  time.Time
	retryAt    time.Time
	detached   bool
	// trouble is why the real files lack the command's edits.
	trouble error
}

// start writes the stand-in.
func (m *mirror) start() error {
	m.ownNamespace = map[string]string{}
	for _, file := range m.real.files() {
		// A pipe, as from <(...), can be read only once.
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
			m.detached = true
		}
	}
	m.seen = m.stamps()
	return m.render()
}

// follow keeps the files in step until ctx ends.
func (m *mirror) follow(ctx context.Context) {
	ticker := time.NewTicker(mirrorEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.step()
		}
	}
}

// settle returns once the files are in step, or can't be.
func (m *mirror) settle() {
	for deadline := time.Now().Add(settleTimeout); !m.step() && time.Now().Before(deadline); {
		time.Sleep(mirrorEvery)
	}
}

// finish carries over the last edits, and says why if it can't.
func (m *mirror) finish() error {
	m.mu.Lock()
	m.done, m.retryAt = nil, time.Time{} // The last edit may have left the same stamp.
	m.mu.Unlock()
	m.settle()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detached = true
	return m.trouble
}

func (m *mirror) stamps() []stamp {
	stamps := []stamp{stampOf(m.path)}
	for _, file := range m.real.files() {
		stamps = append(stamps, stampOf(file))
	}
	return stamps
}

// step looks at the files once, and reports whether there is nothing to wait for.
func (m *mirror) step() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.detached || now.Before(m.retryAt) {
		return true
	}
	// Tools write these files in place, so one that has just changed may be incomplete.
	switch stamps := m.stamps(); {
	case slices.Equal(stamps, m.done):
		return true
	case !slices.Equal(stamps, m.seen):
		m.seen, m.seenSince = stamps, now
		return false
	case now.Sub(m.seenSince) < mirrorEvery/2:
		return false
	case m.locked() && now.Sub(m.seenSince) < removalDelay:
		return false
	}

	data, err := os.ReadFile(m.path)
	if err != nil {
		m.done = m.seen // The command removed it. The real files stay.
		return true
	}
	var edited *clientcmdapi.Config
	if !bytes.Equal(data, m.data) {
		edited, err = clientcmd.Load(data)
		if suspect := err != nil || !bytes.HasSuffix(data, []byte("\n")) || losesUsers(m.config, edited); suspect && now.Sub(m.seenSince) < removalDelay {
			return false
		}
		if err != nil || len(data) == 0 {
			m.done = m.seen // Clients can't use it either.
			return true
		}
	}
	if err := m.carryOver(data, edited); err != nil {
		m.trouble = plain(fmt.Errorf("can't keep %q in step with the command's kubeconfig: %w", joinPaths(m.real.files()), err))
		m.retryAt = now.Add(removalDelay)
		return true
	}
	m.done = m.seen
	return slices.Equal(m.stamps(), m.done)
}

// locked reports whether kubectl is in the middle of an edit.
func (m *mirror) locked() bool {
	return slices.ContainsFunc(append(m.real.files(), m.path), func(file string) bool { return stampOf(file+".lock") != stamp{} })
}

// carryOver saves the command's edits, if there are any, and writes the stand-in anew.
func (m *mirror) carryOver(data []byte, edited *clientcmdapi.Config) error {
	if edited != nil && markOf(edited.Extensions) != m.server.id && !m.replaceable {
		m.detached = true
		m.trouble = fmt.Errorf("the command replaced its kubeconfig, so its later requests were not paced, and %q is as it was", joinPaths(m.real.files()))
		return nil
	}
	real, err := m.real.rules.Load()
	if err != nil {
		return err
	}
	want := real.DeepCopy()
	// A command may save the stand-in over a real file, as in "config view --flatten".
	for name, entry := range want.Clusters {
		want.Clusters[name] = m.server.realCluster(entry)
	}
	for name, entry := range want.AuthInfos {
		want.AuthInfos[name] = m.server.realUser(entry)
	}
	if edited != nil {
		m.applyEdits(want, edited)
	}
	if err := m.save(real, want); err != nil {
		return err
	}
	was := m.config
	if edited != nil {
		m.data, m.config = data, edited
	}
	m.trouble = nil
	if err := m.render(); err != nil {
		return err
	}
	// A client may have read the edit before we replaced it with a stand-in.
	for name, entry := range m.real.Config.AuthInfos {
		if edited != nil && !reflect.DeepEqual(edited.AuthInfos[name], was.AuthInfos[name]) {
			m.server.routes.acceptRealToken(name, entry)
		}
	}
	return nil
}

// applyEdits changes want as the command changed the stand-in.
func (m *mirror) applyEdits(want, edited *clientcmdapi.Config) {
	was := m.config
	if carry(&want.CurrentContext, was.CurrentContext, edited.CurrentContext) && m.flags.Context != "" {
		m.flags.Context = edited.CurrentContext
	}
	carry(&want.Preferences, was.Preferences, edited.Preferences)
	carryEntries(want.Clusters, was.Clusters, edited.Clusters, func(_ string, entry *clientcmdapi.Cluster) *clientcmdapi.Cluster {
		return m.server.realCluster(entry).DeepCopy()
	})
	carryEntries(want.AuthInfos, was.AuthInfos, edited.AuthInfos, func(_ string, entry *clientcmdapi.AuthInfo) *clientcmdapi.AuthInfo {
		return m.server.realUser(entry).DeepCopy()
	})
	hadOwnName := want.Contexts[ownName] != nil
	carryEntries(want.Contexts, was.Contexts, edited.Contexts, func(name string, entry *clientcmdapi.Context) *clientcmdapi.Context {
		if old := was.Contexts[name]; old == nil || old.Namespace != entry.Namespace {
			m.ownNamespace[name] = entry.Namespace
		}
		return realContext(want.Contexts[name], was.Contexts[name], entry)
	})
	if m.real.pod != nil && !hadOwnName {
		delete(want.Contexts, ownName) // The service account is in no file.
	}
}

// save writes what differs to the files that kubectl would write it to.
func (m *mirror) save(real, want *clientcmdapi.Config) (err error) {
	for name, entry := range want.Clusters {
		entry.LocationOfOrigin = cmp.Or(real.Clusters[name], &clientcmdapi.Cluster{}).LocationOfOrigin
	}
	for name, entry := range want.AuthInfos {
		entry.LocationOfOrigin = cmp.Or(real.AuthInfos[name], &clientcmdapi.AuthInfo{}).LocationOfOrigin
	}
	for name, entry := range want.Contexts {
		entry.LocationOfOrigin = cmp.Or(real.Contexts[name], &clientcmdapi.Context{}).LocationOfOrigin
	}
	if !reflect.DeepEqual(real, want) {
		if err := clientcmd.ModifyConfig(m.real.access(), *want, false); err != nil {
			return err
		}
		if real, err = m.real.rules.Load(); err != nil {
			return err
		}
	}
	m.real.Config = real
	if markOf(real.Extensions) == m.server.id {
		return m.unmark()
	}
	return nil
}

// unmark removes the mark that a saved stand-in has left, which ModifyConfig can't.
func (m *mirror) unmark() error {
	for _, file := range m.real.files() {
		if config, err := clientcmd.LoadFromFile(file); err == nil && markOf(config.Extensions) == m.server.id {
			delete(config.Extensions, ownName)
			if err := clientcmd.WriteToFile(*config, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// render writes the stand-in of the real files, unless it is already that.
func (m *mirror) render() error {
	config := m.real.effective(m.flags)
	for name, namespace := range m.ownNamespace {
		if context := config.Contexts[name]; context != nil && (m.flags.Namespace != "" || name == ownName) {
			context.Namespace = namespace
		}
	}
	standIn, err := m.server.standIn(config, m.real.access(), m.scope)
	if err != nil {
		return err
	}
	data, err := encode(standIn)
	if err != nil {
		return err
	}
	if standIn, err = clientcmd.Load(data); err != nil || reflect.DeepEqual(standIn, m.config) {
		return err
	}
	replaced, err := replaceUnedited(m.path, m.data, data)
	if replaced {
		m.data, m.config = data, standIn
	}
	return err
}

// replaceUnedited replaces a file unless someone else has changed it from old. It
// can't take kubectl's lock, since kubectl fails if it finds the lock taken.
func replaceUnedited(path string, old, data []byte) (bool, error) {
	if old == nil {
		return true, writePrivate(path, data)
	}
	tmp := path + ".next"
	if err := writePrivate(tmp, data); err != nil {
		return false, err
	}
	defer os.Remove(tmp)
	// The link keeps the old file, in case an edit reaches it just as we replace it.
	kept := path + ".last"
	linked := os.Link(path, kept) == nil
	defer os.Remove(kept)
	unedited := func(file string) bool {
		now, err := os.ReadFile(file)
		return err == nil && bytes.Equal(now, old)
	}
	if !unedited(path) {
		return false, nil
	}
	if err := os.Rename(tmp, path); err != nil {
		return false, err
	}
	if linked && !unedited(kept) {
		return false, os.Rename(kept, path)
	}
	return true, nil
}
