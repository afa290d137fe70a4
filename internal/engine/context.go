package engine

import (
	"context"

	"github.com/headway/headway/internal/observe/callsite"
)

// Choices are what a caller has put into its context. They are kept under one key, so
// that a request walks its context once.
type Choices struct {
	// Class is a name, or empty.
	Class string
	// Key is that of latest-wins writes, if Supersede is set.
	Key                 string
	Supersede, FailFast bool
	// Stack is the call's, if its adapter has already captured it.
	Stack *callsite.Stack
}

type choicesKey struct{}

// ChoicesOf returns the context's choices.
func ChoicesOf(ctx context.Context) Choices {
	choices, _ := ctx.Value(choicesKey{}).(Choices)
	return choices
}

// In returns a context that has these choices.
func (c Choices) In(ctx context.Context) context.Context {
	return context.WithValue(ctx, choicesKey{}, c)
}
