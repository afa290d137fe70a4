package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binDir holds the built command while the tests run.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "headway"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(binDir)
	os.Exit(status)
}

var build = sync.OnceValue(func() error {
	if out, err := exec.Command("go", "-C", "../..", "build", "-o", binDir+string(os.PathSeparator), "./cmd/headway").CombinedOutput(); err != nil {
		return fmt.Errorf("building the command: %w\n%s", err, out)
	}
	return nil
})

// A report has the documented JSON fields that these tests read.
type report struct {
	Cause             string
	Waits, Rejections int
	MaxWaitSeconds    float64
	LesserFindings    []struct{ Cause string }
	Operations        []struct{ Name string }
	Audit             struct {
		Rejected                          int
		Senders, RejectedClients, Polling []client
	}
	Timeline struct{ Load []struct{ Requests int } }
}

type client struct {
	User, Mostly       string
	Requests, Rejected int
}

// diagnose runs "headway explain" on files or, with none, on log.
func diagnose(t *testing.T, log string, files ...string) report {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(binDir, "headway"), append([]string{"explain", "--output", "json"}, files...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(log), &stderr
	out, err := cmd.Output()
	var r report
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		t.Fatalf("headway explain: %v: %s", err, &stderr)
	}
	return r
}
