package engine

import (
	"time"

	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

// Attached returns the Engine's one T, which starts as the zero value. It is where an
// adapter keeps what all its clients of a Pacer share. The engine never looks inside.
func Attached[T any](e *Engine) *T {
	key := (*T)(nil)
	state, ok := e.attached.Load(key)
	if !ok {
		state, _ = e.attached.LoadOrStore(key, new(T))
	}
	return state.(*T)
}

// CallStack returns the calling goroutine's stack. It doesn't take the lock.
func (e *Engine) CallStack() *callsite.Stack { return e.stacks.Capture() }

// NoteWaste tells the observers that an adapter has found a request to be of no use,
// which often shows only after its call has ended. loop is nil unless it found a new one.
func (e *Engine) NoteWaste(host, operation string, finding *waste.Finding, loop *waste.Loop) {
	e.mu.Lock()
	_, linesDue := e.observers.Note(&observe.Event{
		Kind: observe.Wasted, At: time.Now(), Host: host, Operation: e.observers.Operation(operation), Waste: finding, Loop: loop,
	})
	var lines []observe.Line
	if linesDue {
		lines = e.observers.Pending()
	}
	e.mu.Unlock()
	e.write(lines)
}

// Profile returns the calls that have ended, and the waste, by call stack.
func (e *Engine) Profile() []observe.Sample {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.observers.Profile()
}

// Loops returns the latest hot loops, and how many were found in all.
func (e *Engine) Loops() ([]observe.Loop, uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.observers.Loops()
}
