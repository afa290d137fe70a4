package main

import (
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A fate is what a write's caller was told.
type fate uint8

const (
	unknown fate = iota // a broken connection or a deadline: it may have happened
	stored
	refused
)

func fateOf(err error) fate {
	switch {
	case err == nil:
		return stored
	case apierrors.IsTooManyRequests(err):
		return refused
	default:
		return unknown
	}
}

// A ledger numbers writes that must not be repeated, and keeps their fates.
type ledger struct {
	mu    sync.Mutex
	fates []fate
}

// write makes one write, which must store its number.
func (l *ledger) write(send func(id int) error) error {
	l.mu.Lock()
	id := len(l.fates)
	l.fates = append(l.fates, unknown)
	l.mu.Unlock()
	err := send(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fates[id] = fateOf(err)
	return err
}

func (l *ledger) count(f fate) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.fates {
		if each == f {
			n++
		}
	}
	return n
}

// audit compares the fates with how often each number is stored.
func (l *ledger) audit(copies map[int]int) error {
	var lost, doubled, denied int
	for id, f := range l.fates {
		switch n := copies[id]; {
		case n > 1:
			doubled++
		case n == 0 && f == stored:
			lost++
		case n == 1 && f == refused:
			denied++
		}
	}
	if lost+doubled+denied > 0 {
		return fmt.Errorf("%d were lost, %d doubled, and %d stored though reported as rejected", lost, doubled, denied)
	}
	if l.count(stored) == 0 {
		return fmt.Errorf("none of %d succeeded", len(l.fates))
	}
	return nil
}

func (l *ledger) String() string {
	return fmt.Sprintf("%d acknowledged, %d rejected, %d cut off", l.count(stored), l.count(refused), l.count(unknown))
}
