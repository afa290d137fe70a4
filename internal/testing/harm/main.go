package harm

import (
	"flag"
	"fmt"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

var (
	seed  = flag.Uint64("seed", 1, "the first seed")
	seeds = flag.Int("seeds", 1, "how many seeds to run")
)

// Main runs a package's tests once for each seed, and returns the exit code.
func Main(m *testing.M) (code int) {
	flag.Parse()
	klog.SetLogger(logr.Discard())
	debug.SetGCPercent(400)
	for range *seeds {
		fmt.Println("seed", *seed)
		code = max(code, m.Run())
		*seed++
	}
	return code
}
