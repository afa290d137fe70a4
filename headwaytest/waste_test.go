package headwaytest_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/headwaytest"
	"github.com/headway/headway/kube"
)

// A suite stands in for the test that is checked.
type suite struct {
	cleanup  func()
	failures string
}

func (*suite) Helper()                             {}
func (s *suite) Cleanup(f func())                  { s.cleanup = f }
func (s *suite) Errorf(format string, args ...any) { s.failures += fmt.Sprintf(format, args...) + "\n" }

func (s *suite) end() string {
	s.cleanup()
	return s.failures
}

// apiserver has one ConfigMap, in which each write flips a value.
func apiserver() *rest.Config {
	version := 1
	return &rest.Config{Host: "http://test.invalid", QPS: -1, Transport: headwaytest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodGet {
			version++
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"namespace":"ns","name":"a","resourceVersion":"%d"},"data":{"key":"%d"}}`, version, version%2)
	}))}
}

// read gets the ConfigMap n times, and returns the line that does.
func read(t *testing.T, cfg *rest.Config, n int) string {
	maps := corev1client.NewForConfigOrDie(cfg).ConfigMaps("ns")
	_, _, line, _ := runtime.Caller(0)
	for range n {
		if _, err := maps.Get(t.Context(), "a", metav1.GetOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	return fmt.Sprint("waste_test.go:", line+2)
}

func TestThriftyProgramPasses(t *testing.T) {
	cfg := apiserver()
	cfg = headwaytest.FailOnWaste(t, cfg)
	read(t, kube.Wrap(cfg), 1) // The program may wrap it again.
}

func TestAllowedWastePasses(t *testing.T) {
	cfg := apiserver()
	cfg = headwaytest.FailOnWaste(t, cfg, "conflict", "get secrets", "controller/legacy.go")
	site := read(t, cfg, 1)
	for allowed, passes := range map[string]bool{
		"repeated_read": true, "get configmaps": true, site: true, "headwaytest/waste_test.go": true,
		"conflict": false, "test.go": false, "waste_test.go:1": false, "": false,
	} {
		s := &suite{}
		read(t, headwaytest.FailOnWaste(s, apiserver(), allowed), 2)
		if got := s.end(); (got == "") != passes {
			t.Errorf("allowing %q gave %q", allowed, got)
		}
	}
}

func TestWasteFailsTheTestAndNamesItsLine(t *testing.T) {
	s := &suite{}
	site := read(t, kube.Wrap(headwaytest.FailOnWaste(s, apiserver())), 3)
	if got, want := s.end(), site+": 2 repeated reads (repeated_read) in get configmaps\nRead from a cache"; !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHotLoopFailsTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &suite{}
		maps := corev1client.NewForConfigOrDie(headwaytest.FailOnWaste(s, apiserver())).ConfigMaps("ns")
		for range 60 {
			if _, err := maps.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data":{"key":"…"}}`), metav1.PatchOptions{}); err != nil {
				t.Fatal(err)
			}
		}
		if got := s.end(); !strings.Contains(got, "waste_test.go:") || !strings.Contains(got, "a hot loop in patch configmaps, on ns/a\nfields that keep changing: data.key") {
			t.Errorf("got %q", got)
		}
	})
}

// ctrlheadway wraps a config with a Pacer of its own.
func TestProgramKeepsItsOwnPacer(t *testing.T) {
	for name, build := range map[string]func(*suite, kube.Option) *rest.Config{
		"wrapped later": func(s *suite, own kube.Option) *rest.Config {
			return kube.Wrap(headwaytest.FailOnWaste(s, apiserver()), own)
		},
		"wrapped earlier": func(s *suite, own kube.Option) *rest.Config {
			return headwaytest.FailOnWaste(s, kube.Wrap(apiserver(), own))
		},
		"wrapped twice": func(s *suite, own kube.Option) *rest.Config {
			return kube.Wrap(headwaytest.FailOnWaste(s, kube.Wrap(apiserver(), own)))
		},
	} {
		s := &suite{}
		own, _ := headway.New(headway.Policy{})
		cfg := build(s, kube.WithPacer(own))
		if err := kube.Check(cfg); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		site := read(t, cfg, 3)
		if got, stats := s.end(), own.Stats(); !strings.Contains(got, site+": 2 repeated reads") || stats.Total.Requests != 3 || stats.Shadow {
			t.Errorf("%s: the check said %q, and the program's Pacer has %+v", name, got, stats.Total)
		}
		headwaytest.CheckWaste(t, own, "repeated_read")
	}
}

func TestCheckThatSawNothingFails(t *testing.T) {
	for _, mode := range []string{"on", "off"} {
		t.Setenv("HEADWAY", mode)
		s := &suite{}
		if cfg := headwaytest.FailOnWaste(s, apiserver()); mode == "off" {
			read(t, cfg, 1)
		}
		if got := s.end(); !strings.Contains(got, "no request came through") {
			t.Errorf("with HEADWAY=%s, got %q", mode, got)
		}
	}
}
