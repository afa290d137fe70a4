package message

import (
	"strconv"
	"strings"
)

// repeats returns how many events a line stands for, if it says: a Kubernetes
// Event's "(x7 over 9m)", or syslog's "message repeated 7 times". Otherwise it is 0.
func repeats(s string) int {
	const most = 1_000_000
	for _, form := range [...]struct{ before, after string }{{"(x", " over "}, {"message repeated ", " times"}} {
		rest := after(s, form.before)
		count := rest[:tokenEnd(rest)]
		if !strings.HasPrefix(rest[len(count):], form.after) {
			continue
		}
		if n, err := strconv.Atoi(count); err == nil && n > 0 && n <= most {
			return n
		}
	}
	return 0
}
