package cloud

import (
	"sync"

	"github.com/headway/headway/cmd/headway/internal/mask"
)

// maxNotices bounds the lines that are remembered, and so those that are printed.
const maxNotices = 64

// notices tells the user each thing once.
type notices struct {
	notify func(line string)

	mu   sync.Mutex
	said map[string]bool
}

func (n *notices) once(line string) { n.onceFor(line, line) }

// onceFor prints the first line about a subject.
func (n *notices) onceFor(subject, line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.said[subject] || len(n.said) >= maxNotices {
		return
	}
	n.said[subject] = true
	n.notify(mask.Printable(line))
}
