package observe

import (
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/observe/waste"
)

const (
	// maxLoops is how many of the latest loops are kept.
	maxLoops = 64
	// loopLinesPerMinute keeps a controller that loops on each of its objects from filling the log.
	loopLinesPerMinute = 20
)

// A Loop is a hot loop that was found.
type Loop struct {
	waste.Loop
	Host, Operation string
	Found           time.Time
}

// loops remembers and logs hot loops.
type loops struct {
	latest []Loop
	found  uint64

	minute time.Time
	lines  int // since minute
}

// note reports whether it has added a line to the log.
func (l *loops) note(e *Event, log *log) bool {
	if e.Loop == nil {
		return false
	}
	l.found++
	loop := Loop{*e.Loop, e.Host, e.Operation.name, e.At}
	l.latest = append(slices.Delete(l.latest, 0, max(len(l.latest)+1-maxLoops, 0)), loop)
	if e.At.Sub(l.minute) >= time.Minute {
		l.minute, l.lines = e.At, 0
	}
	if l.lines++; l.lines > loopLinesPerMinute {
		return false
	}
	log.add(loop.line())
	return true
}

func (l Loop) line() Line {
	line := Line{
		Message: "Headway found a hot loop: an object is rewritten again and again, and makes no progress",
		Values:  []any{"host", l.Host, "operation", l.Operation, "object", l.Object},
	}
	if l.Spread {
		line.Message = "Headway found a hot loop over many objects, such as this one: they are rewritten again and again, and make no progress"
	}
	add := func(key, value string) {
		if value != "" {
			line.Values = append(line.Values, key, value)
		}
	}
	add("fields", strings.Join(l.Fields, ", "))
	add("callSite", l.Stack.Site().String())
	add("otherCallSite", l.Other.Site().String())
	if l.Stack.Site().File == "" {
		add("program", l.Program)
	}
	add("otherManagers", strings.Join(l.Managers, ", "))
	add("next", l.Cure(waste.HotLoop))
	return line
}

// Loops returns the latest hot loops, the oldest first, and how many were found in all.
func (o *Observers) Loops() ([]Loop, uint64) { return slices.Clone(o.loops.latest), o.loops.found }
