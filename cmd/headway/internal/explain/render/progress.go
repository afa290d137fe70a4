package render

import (
	"fmt"
	"io"
	"time"

	"github.com/headway/headway/internal/english"
)

const (
	// progressAfter keeps a quick run quiet.
	progressAfter = 500 * time.Millisecond
	progressEvery = 100 * time.Millisecond
	progressWidth = 40
)

// Progress keeps one line of a terminal up to date while a long input is read.
type Progress struct {
	w     io.Writer
	next  time.Time
	shown bool
}

// NewProgress starts the clock.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w: w, next: time.Now().Add(progressAfter)}
}

// Update reports the bytes read so far. total is 0 if unknown.
func (p *Progress) Update(read, total int64) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	p.next, p.shown = now.Add(progressEvery), true
	line := "Reading: " + english.Bytes(read)
	if read <= total && total > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", english.Bytes(total), read*100/total)
	}
	p.print(line)
}

// Done erases the line.
func (p *Progress) Done() {
	if p.shown {
		p.print("")
	}
}

// print overwrites with spaces, which needs no escape code.
func (p *Progress) print(line string) {
	_, _ = fmt.Fprintf(p.w, "\r%-*s\r", progressWidth, line) // the report matters, this line doesn't
}
