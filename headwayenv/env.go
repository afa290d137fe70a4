// Package headwayenv reads the two variables that control Headway without a rebuild.
// Every adapter's Wrap reads them when it is called, so a program needs this package
// only to write an adapter of its own.
//
//	HEADWAY=off          the stock client, exactly
//	HEADWAY=shadow       the stock client, and a report of what Headway would have done
//	HEADWAY=on           pacing, even where the code asks for shadow mode
//	HEADWAY_POLICY=FILE  the policy of each Wrap that was given no Pacer
//
// Case doesn't matter. "false", "no" and "0" mean off, and "true", "yes" and "1"
// mean on. An unknown value, or a missing or invalid file, is logged once, and the
// defaults apply.
package headwayenv

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/policy"
)

const (
	modeVariable   = "HEADWAY"
	policyVariable = "HEADWAY_POLICY"
)

// A Mode is a value of HEADWAY.
type Mode int

const (
	// Unset leaves the choice to the code. An unknown value counts as Unset.
	Unset Mode = iota
	// Off asks for the stock client.
	Off
	// Shadow asks to count, and to hold nothing back.
	Shadow
	// On asks for pacing.
	On
)

// Shadows reports whether a Wrap is in shadow mode, given whether its code asked for that.
func (m Mode) Shadows(asked bool) bool { return m == Shadow || m == Unset && asked }

// ReadMode returns the value of HEADWAY. If that is off or unknown it logs so, once
// in a process.
func ReadMode(log logr.Logger) Mode {
	value := read(modeVariable)
	news := isNews(modeVariable, value)
	switch strings.ToLower(value) {
	case "":
		return Unset
	case "on", "true", "yes", "1":
		return On
	case "shadow":
		return Shadow
	case "off", "false", "no", "0":
		if news {
			log.Info("Headway is switched off, and paces nothing", modeVariable, value)
		}
		return Off
	}
	if news {
		log.Error(fmt.Errorf("%s is %.40q, and must be off, shadow or on", modeVariable, value), "Headway ignores the variable")
	}
	return Unset
}

// NewPacer returns a Pacer with the options, which logs to log. It follows the file that
// HEADWAY_POLICY names, as [headway.Pacer.WatchPolicy] does, but only while there are
// requests, so there is nothing to stop. Until that file is good it has the default policy.
func NewPacer(log logr.Logger, opts ...headway.Option) *headway.Pacer {
	pacer, _ := headway.New(headway.Policy{}, append([]headway.Option{headway.WithLogger(log)}, opts...)...) // The zero policy is valid.
	if path := read(policyVariable); path != "" {
		e := (*engine.Engine)(pacer)
		follower := policy.NewFollower(path, e.Log(), e.Busy, func(p policy.Policy) error { e.SetPolicy(p); return nil }, isNews)
		e.OnRequest(follower.Wake)
		follower.Start()
	}
	return pacer
}

// logged maps a topic to what was last logged about it. The environment belongs to the
// process, and every Wrap reads it, so this record belongs to the process too.
var logged sync.Map

// isNews reports whether state differs from that of the last call about topic.
func isNews(topic, state string) bool {
	before, known := logged.Swap(topic, state)
	return !known || before != state
}

// read drops the spaces, quotes and line ends that env files leave around a value.
func read(name string) string { return strings.Trim(os.Getenv(name), " \t\r\n\"'") }
