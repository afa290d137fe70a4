package kube

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/headway/headway/internal/objectstate"
)

// followWatch shows the loop detector what others do to an object that it suspects.
// While there is no such object, it only keeps track of where each event begins.
func (i *inspector) followWatch(resp *http.Response) {
	format := resp.Header.Get("Content-Type")
	protobuf := strings.HasPrefix(format, runtime.ContentTypeProtobuf)
	if resp.Header.Get("Content-Encoding") == "" && (protobuf || strings.HasPrefix(format, runtime.ContentTypeJSON)) {
		resp.Body = &watchBody{ReadCloser: resp.Body, inspector: i, protobuf: protobuf}
	}
}

// lengthSize is that of the length that precedes each event in protobuf. In JSON,
// each event is a line.
const lengthSize = 4

// A watchBody splits a watch into events as the caller reads it. It never reads ahead.
type watchBody struct {
	io.ReadCloser
	inspector *inspector
	protobuf  bool

	// Of the event that is being read:
	begun    bool
	length   []byte
	left     uint32
	suspects []string // nil if it is of no interest
	event    []byte
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		if !b.begun {
			b.begun, b.suspects = true, b.inspector.memory.loops.Suspects(time.Now(), b.inspector.key.Resource)
		}
		var piece []byte
		var ends bool
		piece, rest, ends = b.cut(rest)
		if len(b.event)+len(piece) > maxObject {
			b.suspects, b.event = nil, nil
		}
		if b.suspects != nil {
			b.event = append(b.event, piece...)
		}
		if ends {
			b.show()
			b.begun, b.length, b.event = false, b.length[:0], nil
		}
	}
	return n, err
}

// cut takes the part of the stream that belongs to the present event.
func (b *watchBody) cut(stream []byte) (piece, rest []byte, ends bool) {
	if !b.protobuf {
		return bytes.Cut(stream, []byte("\n"))
	}
	if missing := lengthSize - len(b.length); missing > 0 {
		n := min(missing, len(stream))
		b.length, stream = append(b.length, stream[:n]...), stream[n:]
		if n < missing {
			return nil, nil, false
		}
		b.left = binary.BigEndian.Uint32(b.length)
	}
	n := uint32(min(uint64(b.left), uint64(len(stream))))
	b.left -= n
	return stream[:n], stream[n:], b.left == 0
}

func (b *watchBody) show() {
	if !slices.ContainsFunc(b.suspects, func(name string) bool { return bytes.Contains(b.event, []byte(name)) }) {
		return
	}
	var event metav1.WatchEvent
	decode := event.Unmarshal
	if !b.protobuf {
		decode = func(line []byte) error { return json.Unmarshal(line, &event) }
	}
	if decode(b.event) != nil || event.Type != string(watch.Modified) {
		return
	}
	now := time.Now()
	if s, err := objectstate.Read(event.Object.Raw, now); err == nil {
		b.inspector.memory.loops.Saw(now, b.inspector.keyOf(s.Namespace, s.Name), s)
	}
}
