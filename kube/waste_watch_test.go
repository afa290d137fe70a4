package kube

import (
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestWatchIsSplitAtItsEventsHoweverItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.StringMatching(`[a-z{}]{0,300}`)).Draw(t, "events")
		b := watchBody{protobuf: rapid.Bool().Draw(t, "protobuf")}
		var stream []byte
		for _, event := range want {
			if b.protobuf {
				stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(event))), event...)
			} else {
				stream = append(stream, event+"\n"...)
			}
		}
		var got []string
		var event string
		for rest := range slices.Chunk(stream, rapid.IntRange(1, 500).Draw(t, "size of a read")) {
			for len(rest) > 0 {
				piece, after, ends := b.cut(rest)
				if event, rest = event+string(piece), after; ends {
					got, event, b.length = append(got, event), "", nil
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}
