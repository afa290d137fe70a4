package policy

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
)

func TestAFollowedFileThatBecomesEmptyKeepsTheLastGoodPolicy(t *testing.T) {
	for way, follow := range map[string]func(*testing.T, string, logr.Logger, func(Policy) error){
		"Watch": func(t *testing.T, path string, log logr.Logger, apply func(Policy) error) {
			if err := Watch(t.Context(), path, log, apply); err != nil {
				t.Fatal(err)
			}
		},
		"Follower": func(t *testing.T, path string, log logr.Logger, apply func(Policy) error) {
			f := NewFollower(path, log, func() bool { return t.Context().Err() == nil }, apply, func(string, string) bool { return true })
			f.Start()
			f.Wake()
		},
	} {
		for name, empty := range map[string]string{
			"no bytes": "", "blanks": " \r\n\n", "comments": "# generated\n# do not edit\n", "a BOM": "\uFEFF",
			"a UTF-16 BOM": "\xff\xfe", "document marks": "---\n# Source: policy.yaml\n---\n", "null": "null\n",
		} {
			t.Run(way+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					path := filepath.Join(t.TempDir(), "p.yaml")
					var maxQueue, complaints atomic.Int64
					edit := func(text string, wantQueue, wantComplaints int64) {
						t.Helper()
						if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
							t.Fatal(err)
						}
						time.Sleep(5 * time.Second)
						synctest.Wait()
						if maxQueue.Load() != wantQueue || complaints.Load() != wantComplaints {
							t.Fatalf("after %q, maxQueue is %d with %d complaints, want %d with %d", text, maxQueue.Load(), complaints.Load(), wantQueue, wantComplaints)
						}
					}
					edit(empty, 0, 0) // At the start, it is the default policy.
					follow(t, path, funcr.New(func(_, line string) {
						if strings.Contains(line, "the file is empty") {
							complaints.Add(1)
						}
					}, funcr.Options{}), func(p Policy) error {
						maxQueue.Store(int64(p.MaxQueue))
						return nil
					})
					edit("maxQueue: 7\n", 7, 0)
					edit(empty, 7, 1)
					edit("version: 1\n", 0, 1)
				})
			})
		}
	}
}

// A program that wraps a config for each new cluster may do so while the file is broken.
func TestAFollowerThatStartsLaterGetsTheLastGoodPolicy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.yaml")
	for _, step := range []struct {
		text string
		want Integer
	}{{"maxQueue: 7\n", 7}, {"", 7}, {"maxQeue: 8\n", 7}, {"maxQueue: 9\n", 9}} {
		if err := os.WriteFile(path, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got Policy
		NewFollower(path, logr.Discard(), nil, func(p Policy) error { got = p; return nil }, func(string, string) bool { return true }).Start()
		if got.MaxQueue != step.want {
			t.Errorf("with %q in the file, maxQueue is %d, want %d", step.text, got.MaxQueue, step.want)
		}
	}
}
