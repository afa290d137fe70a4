package objectmeta

import (
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// rawField is the field of a runtime.Unknown that holds the object.
	rawField = 2
	// protobufHead has room for the type, the names and the UID, which are all that
	// precede the fields that are wanted.
	protobufHead = 1 << 10
)

// readProtobuf reads what follows the magic bytes.
func (s Shape) readProtobuf(body io.Reader) (Meta, error) {
	head := make([]byte, protobufHead)
	n, _ := io.ReadFull(body, head) // A field that is cut off shows below.
	m := message{head: head[:n], cut: true}.field(rawField).field(s.field)
	version, deletion := m.field(s.version), m.field(s.deletion)
	if version.cut || deletion.cut {
		return Meta{}, io.ErrUnexpectedEOF
	}
	return Meta{Version: parseVersion(string(version.head)), Deleting: len(deletion.head) > 0}, nil
}

// A message is the start of a protobuf message, or of a string.
type message struct {
	head []byte
	// cut says that it goes on past head, or may.
	cut bool
}

// field returns the length-delimited field with the given number. It is empty if it
// is absent or the message is malformed, and also cut if it may be yet to come.
// Kubernetes writes fields in the order of their numbers.
func (m message) field(wanted int) message {
	for rest := m.head; ; {
		number, wireType, n := protowire.ConsumeTag(rest)
		if n < 0 {
			return message{cut: m.cut}
		}
		if int(number) > wanted {
			return message{}
		}
		rest = rest[n:]
		if int(number) == wanted && wireType == protowire.BytesType {
			length, n := protowire.ConsumeVarint(rest)
			if n < 0 {
				return message{cut: m.cut}
			}
			have := min(length, uint64(len(rest)-n))
			return message{rest[n:][:have], have < length}
		}
		if n = protowire.ConsumeFieldValue(number, wireType, rest); n < 0 {
			return message{cut: m.cut}
		}
		rest = rest[n:]
	}
}
