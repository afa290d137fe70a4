package words

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"999": Number(999), "1,234,567": Number(1234567), "-100": Number(-100),
		"1 line": Count(1, "line"), "0 lines": Count(0, "line"),
		"374 ms": Seconds(0.3743), "14.9 s": Seconds(14.903), "5 min": Duration(5 * time.Minute), "2.5 h": Duration(150 * time.Minute),
		"999 B": Bytes(999), "1.2 GB": Bytes(1234e6),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
