package examples

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// patience bounds every wait. It is long because tests run on loaded machines.
const patience = 2 * time.Minute

// An example is a running program, on a cluster of its own.
type example struct {
	*testing.T
	admin  kubernetes.Interface
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	output scenario.Transcript
}

func start(t *testing.T, name string) *example {
	c := cluster.New(t, cluster.Options{})
	e := &example{T: t, admin: kubernetes.NewForConfigOrDie(c.Admin())}
	dir := t.TempDir()
	if out, err := exec.Command("go", "-C", "../../examples", "build", "-o", dir+string(os.PathSeparator), "./"+name).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, out)
	}
	kubeconfig := filepath.Join(dir, "config")
	e.check(cluster.WriteKubeconfig(kubeconfig, c.User()))

	e.cmd = exec.CommandContext(t.Context(), filepath.Join(dir, name), "-kubeconfig", kubeconfig)
	e.cmd.Env, e.cmd.Stdout, e.cmd.Stderr = []string{"HOME=" + dir}, &e.output, &e.output
	var err error
	e.stdin, err = e.cmd.StdinPipe()
	e.check(err)
	e.check(e.cmd.Start())
	t.Cleanup(func() { _ = e.cmd.Wait() }) // The test's context has killed it, unless it had ended.
	return e
}

func (e *example) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatalf("%v\n%s", err, &e.output)
	}
}

func (e *example) await(what string, done func() bool) {
	e.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			e.Fatalf("gave up waiting for %s\n%s", what, &e.output)
		}
	}
}

// say types lines, and waits for the answer.
func (e *example) say(lines, answer string) {
	e.Helper()
	_, err := fmt.Fprintln(e.stdin, lines)
	e.check(err)
	e.await(answer, func() bool { return strings.Contains(e.output.String(), answer) })
}

func TestOperatorMakesItsCopiesAndStaysLeader(t *testing.T) {
	const copies = 1000
	e := start(t, "operator")
	configMaps := e.admin.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	seed := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "seed", Labels: map[string]string{"example.com/copies": fmt.Sprint(copies)}},
		Data:       map[string]string{"colour": "green"},
	}
	seed, err := configMaps.Create(t.Context(), seed, metav1.CreateOptions{})
	e.check(err)

	e.await("the copies", func() bool {
		list, err := configMaps.List(t.Context(), metav1.ListOptions{})
		e.check(err)
		found := 0
		for i := range list.Items {
			if item := &list.Items[i]; metav1.IsControlledBy(item, seed) && item.Data["colour"] == "green" {
				found++
			}
		}
		return found == copies
	})

	// A manager that has lost its lease exits with an error.
	e.check(e.cmd.Process.Signal(os.Interrupt))
	e.check(e.cmd.Wait())
}

func TestProviderWorksAgainAfterCancelAndConfigure(t *testing.T) {
	e := start(t, "provider")
	e.say("create before", "the informer saw before")
	e.say("cancel\ncreate during", "the host's Cancel call")
	e.say("configure\ncreate after", "the informer saw after")
	e.check(e.stdin.Close())
	e.check(e.cmd.Wait())
	if output := e.output.String(); strings.Contains(output, "the informer saw during") {
		t.Errorf("a create went through between Cancel and Configure:\n%s", output)
	}
}
