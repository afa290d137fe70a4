package metrics

import (
	"bytes"
	"time"

	"github.com/google/pprof/profile"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

// writeProfile returns a Pacer's requests, waits and waste by call stack, in pprof's format.
func writeProfile(pacer *headway.Pacer) ([]byte, error) {
	b := newProfileBuilder()
	for _, s := range (*engine.Engine)(pacer).Profile() {
		operation := clean(s.Operation, maxLabel)
		sample := &profile.Sample{Label: map[string][]string{"operation": {operation}}}
		// The operation, and the kind of waste, are drawn as functions that the program calls.
		frames := []callsite.Frame{{Function: operation}}
		if s.Kind == "" {
			sample.Value = []int64{int64(s.Count), int64(s.Waited), 0}
		} else {
			sample.Value, sample.Label["kind"] = []int64{0, 0, int64(s.Count)}, []string{string(s.Kind)}
			frames = []callsite.Frame{{Function: kindFrame(s.Kind)}, frames[0]}
		}
		for _, f := range append(frames, s.Stack.Frames()...) {
			sample.Location = append(sample.Location, b.location(f))
		}
		b.Sample = append(b.Sample, sample)
	}
	var out bytes.Buffer
	err := b.Compact().Write(&out)
	return out.Bytes(), err
}

func kindFrame(kind waste.Kind) string { return kind.Noun() + "s" }

type profileBuilder struct {
	*profile.Profile
	locations map[callsite.Frame]*profile.Location
}

func newProfileBuilder() *profileBuilder {
	return &profileBuilder{
		Profile: &profile.Profile{
			SampleType:        []*profile.ValueType{{Type: "requests", Unit: "count"}, {Type: "wait", Unit: "nanoseconds"}, {Type: "waste", Unit: "count"}},
			DefaultSampleType: "requests",
			PeriodType:        &profile.ValueType{Type: "requests", Unit: "count"},
			Period:            1,
			TimeNanos:         time.Now().UnixNano(),
			// This tells pprof that it needs no binary to look up names.
			Mapping: []*profile.Mapping{{ID: 1, File: "headway", HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
		},
		locations: map[callsite.Frame]*profile.Location{},
	}
}

// location gives each line a function of its own. Compact then merges those that are the same.
func (b *profileBuilder) location(f callsite.Frame) *profile.Location {
	if b.locations[f] == nil {
		id := uint64(len(b.Location) + 1)
		function := &profile.Function{ID: id, Name: f.Function, Filename: f.File}
		b.locations[f] = &profile.Location{ID: id, Mapping: b.Mapping[0], Line: []profile.Line{{Function: function, Line: int64(f.Line)}}}
		b.Function, b.Location = append(b.Function, function), append(b.Location, b.locations[f])
	}
	return b.locations[f]
}
