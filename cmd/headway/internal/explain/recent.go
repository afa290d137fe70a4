package explain

import "strings"

// recent keeps the starts of the last few lines. An exception or a tool's error
// often names its service some lines before it says that it was throttled.
type recent struct {
	lines [6][]byte
	next  int
}

func (r *recent) add(line []byte) {
	const kept = 256
	r.lines[r.next] = append(r.lines[r.next][:0], line[:min(len(line), kept)]...)
	r.next = (r.next + 1) % len(r.lines)
}

// String returns the lines in no particular order.
func (r *recent) String() string {
	var all strings.Builder
	for _, line := range r.lines {
		all.Write(line)
		all.WriteByte('\n')
	}
	return all.String()
}
