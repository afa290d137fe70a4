package objectmeta

import (
	"encoding/json"
	"io"
)

func (s Shape) readJSON(body io.Reader) (Meta, error) {
	var meta Meta
	d := json.NewDecoder(body)
	err := eachKey(d, func(key string) (stop bool, err error) {
		if key != s.key {
			return false, d.Decode(&skipped{})
		}
		return true, eachKey(d, func(key string) (bool, error) { return meta.readField(d, key) })
	})
	return meta, err
}

// readField stops as soon as both fields are known. With sorted keys, deletionTimestamp
// precedes resourceVersion. In the order of the Go struct it follows, with only
// generation and creationTimestamp between them.
func (m *Meta) readField(d *json.Decoder, key string) (stop bool, err error) {
	var text string
	switch {
	case key == "resourceVersion":
		err = d.Decode(&text)
		m.Version = parseVersion(text)
		return m.Version == 0, err
	case key == "deletionTimestamp":
		err = d.Decode(&text)
		m.Deleting = text != ""
		return false, err
	case m.Version != 0 && key != "generation" && key != "creationTimestamp":
		return true, nil
	default:
		return false, d.Decode(&skipped{})
	}
}

// eachKey goes through the object that comes next, if one does. visit must read the key's value, or stop.
func eachKey(d *json.Decoder, visit func(key string) (stop bool, err error)) error {
	if open, err := d.Token(); open != json.Delim('{') {
		return err
	}
	for {
		token, err := d.Token()
		key, isKey := token.(string)
		if !isKey {
			return err
		}
		if stop, err := visit(key); stop || err != nil {
			return err
		}
	}
}

// skipped decodes any value to nothing.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
