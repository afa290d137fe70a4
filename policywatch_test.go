package headway

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
)

// A watchedFile is a policy file with a Pacer that follows it.
type watchedFile struct {
	t     *testing.T
	path  string
	pacer *Pacer

	mu    sync.Mutex
	lines []string
}

func newWatchedFile(t *testing.T) *watchedFile {
	w := &watchedFile{t: t, path: filepath.Join(t.TempDir(), "policy.yaml")}
	var err error
	w.pacer, err = New(Policy{}, WithLogger(funcr.New(func(_, line string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lines = append(w.lines, line)
	}, funcr.Options{})))
	w.must(err)
	return w
}

func (w *watchedFile) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *watchedFile) write(text string) {
	w.t.Helper()
	w.must(os.WriteFile(w.path, []byte(text), 0o600))
}

// after lets d pass, and then expects that MaxQueue.
func (w *watchedFile) after(d time.Duration, maxQueue int) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if got := w.pacer.Policy().MaxQueue; got != maxQueue {
		w.t.Fatalf("maxQueue is %d, want %d", got, maxQueue)
	}
}

func (w *watchedFile) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(strings.Join(w.lines, "\n"), text)
}

func TestWatchPolicyKeepsTheLastGoodPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatchedFile(t)
		w.write("maxQueue: 1\n")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.must(w.pacer.WatchPolicy(ctx, w.path))
		w.after(0, 1)
		w.write("maxQueue: 2\n")
		w.after(2*time.Second, 2)

		w.write("maxQueue: 3\nmaxLimt: 4\n")
		w.after(time.Minute, 2)
		w.must(os.Remove(w.path))
		w.after(time.Minute, 2)
		if w.logged("policy.yaml:2: unknown key") != 1 || w.logged("keeps the last good policy") != 2 {
			t.Errorf("want one line for each fault, got %q", w.lines)
		}

		w.write("maxQueue: 5\n")
		w.after(2*time.Second, 5)
		cancel()
		synctest.Wait()
		w.write("maxQueue: 6\n")
		w.after(time.Minute, 5)
	})
}

func TestWatchPolicyIgnoresAWriteInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "# ours\nversion: 1\nmaxLimit: 9\nmaxQueue: 1234\n"
		w := newWatchedFile(t)
		w.write(text)
		w.must(w.pacer.WatchPolicy(t.Context(), w.path))
		for n := range len(text) {
			w.write(text[:n])
			w.after(900*time.Millisecond, 1234)
		}
		for _, start := range []string{"# other\n", "# other\nversion: 1\n", "maxQueue: 7"} {
			w.write(start)
			w.after(900*time.Millisecond, 1234)
		}
		w.write("maxLimit: 8\n")
		w.after(900*time.Millisecond, 1234)
		w.must(os.Remove(w.path))
		w.after(900*time.Millisecond, 1234)
		if n := w.logged("Headway"); n != 0 {
			t.Errorf("logged %q", w.lines)
		}

		// A file that stays empty is what a failed generator leaves.
		w.write("")
		w.after(time.Minute, 1234)
		w.write("version: 1")
		w.after(2*time.Second, Policy{}.effective().MaxQueue)
	})
}

func TestWatchPolicyFollowsAConfigMapsSymlinkSwap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("symlinks need privileges")
	}
	synctest.Test(t, func(t *testing.T) {
		w := newWatchedFile(t)
		in := func(name string) string { return filepath.Join(filepath.Dir(w.path), name) }
		// As the kubelet does it.
		publish := func(dir, old, text string) {
			w.must(os.Mkdir(in(dir), 0o700))
			w.must(os.WriteFile(in(dir+"/policy.yaml"), []byte(text), 0o600))
			w.must(os.Symlink(dir, in("..data_tmp")))
			w.must(os.Rename(in("..data_tmp"), in("..data")))
			w.must(os.RemoveAll(in(old)))
		}
		publish("..1", "..0", "maxQueue: 1\n")
		w.must(os.Symlink("..data/policy.yaml", w.path))
		w.must(w.pacer.WatchPolicy(t.Context(), w.path))
		publish("..2", "..1", "maxQueue: 2\n")
		w.after(2*time.Second, 2)
		publish("..3", "..2", "maxQueue: 3\n")
		w.after(2*time.Second, 3)
	})
}

func TestWatchPolicyReturnsTheFirstErrorAndWatchesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatchedFile(t)
		w.write("maxQueue: -1\n")
		for path, want := range map[string]string{w.path: "policy.yaml:1: maxQueue", w.path + "x": "policy.yamlx", filepath.Dir(w.path): "only a regular file"} {
			if err := w.pacer.WatchPolicy(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		w.write("maxQueue: 1\n")
		w.after(time.Minute, Policy{}.effective().MaxQueue)
	})
}

// A generator that fails, or a full disk, leaves "generate > policy.yaml" empty.
func TestAnEmptiedPolicyFileKeepsTheCaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatchedFile(t)
		w.write("rules:\n- {match: {resources: [pods]}, rate: 5}\n")
		w.must(w.pacer.WatchPolicy(t.Context(), w.path))
		w.write("")
		start := time.Now()
		for range 300 {
			w.must(w.pacer.Do(t.Context(), Request{Host: "server", Verb: "patch", Resource: "pods"}, func(Attempt) Answer { return Answer{} }))
		}
		if took := time.Since(start); took < 59*time.Second || w.logged("the file is empty") != 1 {
			t.Errorf("300 calls under a rate of 5 took %v, and the log has %q", took, w.lines)
		}
	})
}
