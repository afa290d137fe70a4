package objectstate

import (
	"errors"
	"hash/maphash"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

const protobufMagic = "k8s\x00"

var errProtobuf = errors.New("the body is not a Kubernetes object in protobuf")

// readProtobuf walks the wire format, and uses the Go type only for the names of
// fields. Decoding into that type would drop the fields of a newer server, and
// progress in one of them would then look like a loop.
func (r *reader) readProtobuf(body []byte) error {
	var envelope runtime.Unknown
	var object metav1.PartialObjectMetadata
	if envelope.Unmarshal(body) != nil || object.Unmarshal(envelope.Raw) != nil {
		return errProtobuf
	}
	r.Namespace, r.Name, r.Version = object.Namespace, object.Name, object.ResourceVersion
	r.setForm("protobuf", envelope.APIVersion, envelope.Kind)
	for _, entry := range object.ManagedFields {
		encoded, _ := entry.Marshal() // What was decoded can be encoded.
		r.addManager(entry.Manager, encoded)
	}
	t, known := scheme.Scheme.AllKnownTypes()[envelope.GroupVersionKind()]
	if !known {
		t = reflect.TypeOf(object)
	}
	return r.addMessage(&path{}, envelope.Raw, t)
}

// addMessage adds the fields of a message whose Go type is the struct t.
func (r *reader) addMessage(p *path, message []byte, t reflect.Type) error {
	seen := map[protowire.Number]int{}
	return eachField(message, func(number protowire.Number, value wireValue) error {
		index := seen[number]
		seen[number]++
		name, fieldType := fieldOf(t, number)
		child := p
		if name != "" { // An inlined struct has none.
			child = p.child(name)
		}
		switch kind := fieldType.Kind(); {
		case name != "" && isBookkeeping(child):
			return nil
		case kind == reflect.Map:
			return r.addMapEntry(child, value.bytes, fieldType.Elem())
		case kind == reflect.Slice && fieldType.Elem().Kind() != reflect.Uint8:
			return r.addValue(child.item(index), value, fieldType.Elem())
		case index > 0: // a list that the Go type doesn't have
			return r.addValue(child.item(index), value, fieldType)
		default:
			return r.addValue(child, value, fieldType)
		}
	})
}

func (r *reader) addMapEntry(p *path, entry []byte, t reflect.Type) error {
	const keyField, valueField = 1, 2
	var key string
	var value wireValue
	err := eachField(entry, func(number protowire.Number, v wireValue) error {
		switch number {
		case keyField:
			key = string(v.bytes)
		case valueField:
			value = v
		}
		return nil
	})
	if child := p.child(key); err == nil && !isBookkeeping(child) {
		return r.addValue(child, value, t)
	}
	return err
}

func (r *reader) addValue(p *path, value wireValue, t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case value.isNumber:
		r.addText(p, strconv.FormatUint(value.number, 10))
	case len(value.bytes) == 0:
		r.addText(p, "")
	case t == reflect.TypeFor[metav1.Time](), t == reflect.TypeFor[metav1.MicroTime]():
		r.add(p, maphash.Bytes(seed, value.bytes), maphash.String(seed, blank))
	// A type with a JSON form of its own, such as a Quantity, is one value.
	case t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[jsonMarshaler]()):
		return r.addMessage(p, value.bytes, t)
	default:
		r.addText(p, string(value.bytes))
	}
	return nil
}

type jsonMarshaler interface{ MarshalJSON() ([]byte, error) }

// fieldOf returns the JSON name and the type of a struct's field. One that the
// struct doesn't have is named by its number, and taken for bytes.
func fieldOf(t reflect.Type, number protowire.Number) (string, reflect.Type) {
	digits := strconv.Itoa(int(number))
	for i := range t.NumField() {
		f := t.Field(i)
		// The tag is like "bytes,1,opt,name=metadata".
		if _, tag, _ := strings.Cut(f.Tag.Get("protobuf"), ","); strings.HasPrefix(tag, digits+",") {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			return name, f.Type
		}
	}
	return "#" + digits, reflect.TypeFor[[]byte]()
}

// A wireValue is a varint, or the bytes of any other value.
type wireValue struct {
	isNumber bool
	number   uint64
	bytes    []byte
}

func eachField(message []byte, visit func(protowire.Number, wireValue) error) error {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return errProtobuf
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		value := wireValue{bytes: message[tagSize:size]}
		switch wireType {
		case protowire.VarintType:
			value.isNumber = true
			value.number, _ = protowire.ConsumeVarint(value.bytes)
		case protowire.BytesType:
			value.bytes, _ = protowire.ConsumeBytes(value.bytes)
		}
		if err := visit(number, value); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
