// Package callsite finds the line of a program that made a request.
//
// A request runs on its caller's goroutine, so the caller is on the stack, past the
// frames of Headway and of the client libraries. Recording a stack takes a few
// microseconds. Its names are looked up once, when somebody asks for them.
package callsite

import (
	"runtime"
	"slices"
	"strconv"
	"sync"
)

const (
	// maxDepth leaves room for a program's frames above the 50 or so of a cloud SDK.
	maxDepth = 96
	// maxStacks bounds a Table. A large controller has a few hundred.
	maxStacks = 4096
)

// A Table holds each distinct stack once. The zero value is empty, and it is safe
// for concurrent use.
type Table struct {
	mu     sync.RWMutex
	stacks map[uint64]*Stack
}

// Capture returns the calling goroutine's stack. It is nil if the Table is full and
// doesn't have it. Only the first capture of a stack allocates.
func (t *Table) Capture() *Stack {
	var buffer [maxDepth]uintptr
	const callersAndCapture = 2
	pcs := buffer[:runtime.Callers(callersAndCapture, buffer[:])]
	key := hash(pcs)

	t.mu.RLock()
	s := t.stacks[key]
	t.mu.RUnlock()
	if s != nil {
		return s
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stacks == nil {
		t.stacks = map[uint64]*Stack{}
	}
	if t.stacks[key] == nil && len(t.stacks) < maxStacks {
		t.stacks[key] = &Stack{pcs: append([]uintptr(nil), pcs...)}
	}
	return t.stacks[key]
}

// hash is FNV-1a, a word at a time.
func hash(pcs []uintptr) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	h := uint64(offset)
	for _, pc := range pcs {
		h = (h ^ uint64(pc)) * prime
	}
	return h
}

// A Stack is where a request came from. A nil Stack is unknown, and has no frames.
type Stack struct {
	pcs []uintptr

	resolved          sync.Once
	frames            []Frame
	controllerRuntime bool
}

// A Frame is a line in a function.
type Frame struct {
	Function, File string
	Line           int
}

// String returns file:line, or "" for the zero Frame.
func (f Frame) String() string {
	if f.File == "" {
		return ""
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}

// Frames returns the program's own frames, the innermost first. For a request that
// a library made by itself, such as an informer's list, they are that library's. A
// request that came through the proxy has none. The result must not be changed.
func (s *Stack) Frames() []Frame {
	if s == nil {
		return nil
	}
	s.resolved.Do(s.resolve)
	return s.frames
}

// Site returns the innermost of [Stack.Frames], or the zero Frame.
func (s *Stack) Site() Frame {
	if frames := s.Frames(); len(frames) > 0 {
		return frames[0]
	}
	return Frame{}
}

// ThroughControllerRuntime reports whether controller-runtime is on the stack.
func (s *Stack) ThroughControllerRuntime() bool {
	return len(s.Frames()) > 0 && s.controllerRuntime
}

func (s *Stack) resolve() {
	var all []Frame
	for frames, more := runtime.CallersFrames(s.pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		all = append(all, Frame{f.Function, f.File, f.Line})
	}
	s.frames = programFrames(all)
	s.controllerRuntime = slices.ContainsFunc(all, func(f Frame) bool { return within(packageOf(f), controllerRuntime) })
}
