//go:build unix

package cloudproxy

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/headway/headway/e2e/cloudproxy/simulator"
)

// headway is the path of the built command.
var headway string

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	dir, err := os.MkdirTemp("", "headway-bin-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	if headway = os.Getenv("HEADWAY_BINARY"); headway == "" {
		headway = filepath.Join(dir, "headway")
		if out, err := exec.Command("go", "-C", "../..", "build", "-o", headway, "./cmd/headway").CombinedOutput(); err != nil {
			log.Panicf("building headway: %v\n%s", err, out)
		}
	}
	m.Run()
}

// A shell has a new home folder, fake credentials, and a simulator as its only way out.
type shell struct {
	tb    testing.TB
	cloud *simulator.Cloud
	home  string
	env   []string
	// running ends the shell's commands, and cutOff does so on purpose.
	running context.Context
	cutOff  context.CancelFunc
}

// newShell fails if one of the programs is missing.
func newShell(tb testing.TB, options simulator.Options, programs ...string) *shell {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			tb.Fatalf("%v: run scripts/tools %s, and put .tools/bin on PATH", err, program)
		}
	}
	s := &shell{tb: tb, cloud: simulator.New(tb, options), home: tb.TempDir()}
	s.running, s.cutOff = context.WithCancel(tb.Context())
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		tb.Fatal(err)
	}
	roots := s.write("roots.pem", string(s.cloud.CA))
	s.env = []string{
		"PATH=" + filepath.Dir(headway) + ":" + os.Getenv("PATH"), "HOME=" + s.home, "TESTDATA=" + testdata,
		// The simulator refuses plain HTTP, which is how metadata services are reached.
		"HTTPS_PROXY=" + s.cloud.ProxyURL, "HTTP_PROXY=" + s.cloud.ProxyURL, "SSL_CERT_FILE=" + roots, "REQUESTS_CA_BUNDLE=" + roots,
		"AWS_ACCESS_KEY_ID=" + simulator.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + simulator.SecretAccessKey,
		"AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1", "AWS_STS_REGIONAL_ENDPOINTS=regional", "AWS_EC2_METADATA_DISABLED=true",
		"ARM_SUBSCRIPTION_ID=" + simulator.Subscription, "ARM_TENANT_ID=" + simulator.Tenant, "ARM_CLIENT_ID=" + simulator.Client,
		"ARM_CLIENT_SECRET=fake", "ARM_USE_MSI=false", "ARM_USE_CLI=false", "ARM_PROVIDER_ENHANCED_VALIDATION=false",
		"CHECKPOINT_DISABLE=1", "AZURE_CORE_COLLECT_TELEMETRY=0",
	}
	return s
}

func (s *shell) write(name, text string) (path string) {
	path = filepath.Join(s.home, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.tb.Fatal(err)
	}
	return path
}

// command returns a command in a process group of its own, which is killed if it
// outlasts the test.
func (s *shell) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.running, 15*time.Minute)
	s.tb.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.home, s.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// A result is how a script went.
type result struct {
	simulator.Counts
	output string
	// failed is the sum of each "failed=N" that it printed.
	failed int
}

// took runs from the first call to the last, and so leaves out the client's start.
func (r result) took() time.Duration { return r.Last.Sub(r.First) }

var failures = regexp.MustCompile(`(?m)^failed=(\d+)`)

// direct runs a script, and paced runs it under "headway run --cloud". Both may be
// called from any goroutine.
func (s *shell) direct(script string) result { return s.run("sh", "-ec", script) }
func (s *shell) paced(script string) result {
	return s.run(headway, "run", "--cloud", "--", "sh", "-ec", script)
}

func (s *shell) run(args ...string) result {
	out, err := s.command(args...).CombinedOutput()
	r := result{Counts: s.cloud.Counts(), output: string(out)}
	if err != nil && s.running.Err() == nil || r.BadSignatures > 0 {
		s.tb.Errorf("%q: error %v, and %d bad signatures:\n%s", args, err, r.BadSignatures, out)
	}
	for _, match := range failures.FindAllStringSubmatch(r.output, -1) {
		n, _ := strconv.Atoi(match[1])
		r.failed += n
	}
	return r
}
