package proxy

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func check(err error) { must(0, err) }

// newMirror returns a mirror of config that moves only when it is told to, and the real file.
func newMirror(s *Server, t *testing.T, config *clientcmdapi.Config, flags Source) (*mirror, string) {
	flags.Kubeconfig = filepath.Join(t.TempDir(), "config")
	check(clientcmd.WriteToFile(*config, flags.Kubeconfig))
	m := &mirror{server: s, path: filepath.Join(t.TempDir(), "stand-in"), scope: scope{only: flags.Context, private: true}, real: must(flags.read()), flags: flags}
	check(m.start())
	return m, flags.Kubeconfig
}

func editFile(path string, edit func(*clientcmdapi.Config)) {
	config := must(clientcmd.LoadFromFile(path))
	edit(config)
	check(clientcmd.WriteToFile(*config, path))
}

// catchUp carries an edit over without the waits that guard against half-written files.
func (m *mirror) catchUp() {
	for m.done = nil; !m.step(); {
		m.seenSince = time.Time{}
	}
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func TestEditsOfTheStandInLeaveTheRealFileAsDirectEditsDo(t *testing.T) {
	s := startServer(t, Options{Helper: &Helper{Executable: "headway"}})
	original := twoClusters(t)
	original.Clusters["a"].ProxyURL = "http://127.0.0.1:1"
	original.AuthInfos["bob"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "login", Args: []string{"bob-secret"}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	original.Contexts["anonymous"] = &clientcmdapi.Context{Cluster: "a"}
	edits := []func(c *clientcmdapi.Config, value string){
		func(c *clientcmdapi.Config, _ string) { c.CurrentContext = "b" },
		func(c *clientcmdapi.Config, _ string) { c.CurrentContext = "" },
		func(c *clientcmdapi.Config, v string) { c.Contexts["anonymous"].Namespace = v },
		func(c *clientcmdapi.Config, v string) { c.Contexts[v] = c.Contexts["a"].DeepCopy() },
		func(c *clientcmdapi.Config, _ string) { delete(c.Contexts, "a2") },
		func(c *clientcmdapi.Config, v string) { c.Clusters["a"].Server = "https://" + v + ".invalid" },
		func(c *clientcmdapi.Config, v string) { c.Clusters["a"].CertificateAuthorityData = []byte(v) },
		func(c *clientcmdapi.Config, v string) {
			c.Clusters["a"] = &clientcmdapi.Cluster{Server: "https://" + v + ".invalid"}
		},
		func(c *clientcmdapi.Config, v string) { c.Clusters[v] = c.Clusters["b"].DeepCopy() },
		func(c *clientcmdapi.Config, v string) { c.AuthInfos["alice"].Token = v + "-secret" },
		func(c *clientcmdapi.Config, v string) { c.AuthInfos["alice"].Impersonate = v },
		func(c *clientcmdapi.Config, v string) { c.AuthInfos["alice"].ClientKeyData = []byte(v) },
		func(c *clientcmdapi.Config, v string) {
			c.AuthInfos["alice"] = &clientcmdapi.AuthInfo{Token: v + "-secret"}
		},
		func(c *clientcmdapi.Config, v string) { c.AuthInfos[v] = c.AuthInfos["bob"].DeepCopy() },
		func(c *clientcmdapi.Config, v string) { c.AuthInfos["bob"].Exec.Args = []string{v} },
		func(c *clientcmdapi.Config, v string) {
			c.AuthInfos["bob"].Exec.Env = append(c.AuthInfos["bob"].Exec.Env, clientcmdapi.ExecEnvVar{Name: v, Value: v})
		},
	}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, real := newMirror(s, t, original, Source{})
		direct := filepath.Join(t.TempDir(), "config")
		check(clientcmd.WriteToFile(*original, direct))
		for step := range 8 {
			i := random.IntN(len(edits))
			edit := func(c *clientcmdapi.Config) { edits[i](c, fmt.Sprint("v", step)) }
			editFile(direct, edit)
			editFile([]string{m.path, m.path, real}[random.IntN(3)], edit)
			m.catchUp()
			if diff := cmp.Diff(read(direct), read(real)); diff != "" {
				t.Fatalf("seed %d, step %d, edit %d (-direct +mirrored):\n%s", seed, step, i, diff)
			}
			if standIn := read(m.path); strings.Contains(standIn, "-secret") || strings.Contains(standIn, ".invalid") {
				t.Fatalf("seed %d, step %d, edit %d: the stand-in has a real entry:\n%s", seed, step, i, standIn)
			}
		}
	}
}

func TestARunningClientKeepsItsClusterWhenTheEntryIsEdited(t *testing.T) {
	config := twoClusters(t)
	m, real := newMirror(startServer(t, Options{}), t, config, Source{})
	running := clientConfig(must(clientcmd.LoadFromFile(m.path)), "a")
	editFile(real, func(c *clientcmdapi.Config) {
		c.Clusters["a"], c.AuthInfos["alice"].Token = config.Clusters["b"], "new"
	})
	m.catchUp()
	if before, after := ask(running), ask(clientConfig(must(clientcmd.LoadFromFile(m.path)), "a")); before != "a alice-secret" || after != "b new" {
		t.Errorf("the old client reached %q, and a new one %q", before, after)
	}
}

func TestOurFlagsStayOutOfTheRealFile(t *testing.T) {
	m, real := newMirror(startServer(t, Options{}), t, twoClusters(t), Source{Context: "b", Namespace: "flag"})
	editFile(m.path, func(c *clientcmdapi.Config) { c.Contexts["a2"].Namespace, c.Contexts["b"].AuthInfo = "script", "alice" })
	m.catchUp()
	describe := func(path string) string {
		c := must(clientcmd.LoadFromFile(path))
		return fmt.Sprintf("%s %q %q %s", c.CurrentContext, c.Contexts["a2"].Namespace, c.Contexts["b"].Namespace, c.Contexts["b"].AuthInfo)
	}
	if inReal, inStandIn := describe(real), describe(m.path); inReal != `a "script" "" alice` || inStandIn != `b "script" "flag" alice` {
		t.Errorf("the real file has %s, and the stand-in %s", inReal, inStandIn)
	}
}

func TestAHalfWrittenStandInChangesNothing(t *testing.T) {
	m, real := newMirror(startServer(t, Options{}), t, twoClusters(t), Source{})
	before, whole := read(real), must(os.ReadFile(m.path))
	for length := 0; length < len(whole); length += 1 + bytes.IndexAny(whole[length+1:], " \n") {
		check(os.WriteFile(m.path, whole[:length], 0o600))
		m.seen, m.seenSince = m.stamps(), time.Now().Add(-mirrorEvery)
		// On a machine that stalls for this long, the file has rested.
		if m.step(); time.Since(m.seenSince) >= removalDelay {
			t.Skip("the machine is too busy")
		}
		if read(real) != before || read(m.path) != string(whole[:length]) {
			t.Fatalf("a file changed when the stand-in ended with %q", whole[max(length-40, 0):length])
		}
		if length == len(whole)-1 {
			break
		}
	}
}

func TestOverwritingTheStandInOverwritesOnlyAFileThatTheUserNamed(t *testing.T) {
	s := startServer(t, Options{})
	for _, named := range []bool{false, true} {
		m, real := newMirror(s, t, twoClusters(t), Source{})
		m.replaceable = named
		before := read(real)
		check(clientcmd.WriteToFile(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"new": {Server: "https://new.invalid"}}}, m.path))
		want := read(m.path)
		m.catchUp()
		if !named {
			want = before
		}
		if err := m.finish(); read(real) != want || (err == nil) != named {
			t.Errorf("named: %t; got %v and the file\n%s", named, err, read(real))
		}
	}
}

func TestAnEditThatCantBeSavedStandsAndIsReported(t *testing.T) {
	m, real := newMirror(startServer(t, Options{}), t, twoClusters(t), Source{})
	check(os.WriteFile(real+".lock", nil, 0o600)) // as a kubectl that was killed leaves it
	editFile(m.path, func(c *clientcmdapi.Config) { c.CurrentContext = "b" })
	m.catchUp()
	if err, got := m.finish(), ask(clientConfig(must(clientcmd.LoadFromFile(m.path)), "")); err == nil || !strings.Contains(err.Error(), ".lock") || got != "b bob-secret" {
		t.Errorf("got %v, and the command reached %q", err, got)
	}
}

func TestARealFileThatNobodyEditsIsNotWritten(t *testing.T) {
	s, config := startServer(t, Options{}), twoClusters(t)
	config.Clusters["stopped"] = &clientcmdapi.Cluster{Server: s.URL(), CertificateAuthority: "ca.crt"}
	m, real := newMirror(s, t, config, Source{Context: "b", Namespace: "flag"})
	before := "# A comment, which client-go would drop.\n" + read(real)
	check(os.WriteFile(real, []byte(before), 0o600))
	if err := m.finish(); err != nil || read(real) != before {
		t.Errorf("got %v and the file\n%s", err, read(real))
	}
}

func TestInAPodAContextWithoutAClusterHasTheServiceAccount(t *testing.T) {
	s := startServer(t, Options{})
	for current, want := range map[string]string{"": "pod account", "only-namespace": "pod account", "a": "a alice-secret"} {
		config := twoClusters(t)
		config.CurrentContext, config.Contexts["only-namespace"] = current, &clientcmdapi.Context{Namespace: "old"}
		m, real := newMirror(s, t, config, Source{})
		m.real.pod = &serviceAccount{echoCluster(t, "pod"), &clientcmdapi.AuthInfo{Token: "account"}, "own"}
		m.catchUp()
		editFile(m.path, func(c *clientcmdapi.Config) { c.Contexts[c.CurrentContext].Namespace = "new" })
		m.catchUp()
		standIn := must(clientcmd.LoadFromFile(m.path))
		if got := ask(clientConfig(standIn, "")); got != want || standIn.Contexts[standIn.CurrentContext].Namespace != "new" || strings.Contains(read(real), ownName) {
			t.Errorf("with the current context %q, reached %q, and left the file\n%s", current, got, read(real))
		}
	}
}
