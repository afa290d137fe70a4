package harm

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// e2e/stock runs the generator under a manager too.
func TestGenerated(t *testing.T) {
	t.Run("OwnLock", func(t *testing.T) { Generate(t, 12, ownLock) })
	t.Run("SharedLock", func(t *testing.T) { Generate(t, 12, sharedLock) })
}
