package english

import (
	"testing"
	"time"
)

func TestUnitsHaveAboutThreeDigits(t *testing.T) {
	for want, got := range map[string]string{
		"374 ms": Seconds(0.3743), "14.9 s": Seconds(14.903), "5 min": Duration(5 * time.Minute), "2.5 h": Duration(150 * time.Minute),
		"999 B": Bytes(999), "1.2 GB": Bytes(1234e6),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
