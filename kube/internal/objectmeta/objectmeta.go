// Package objectmeta finds the resourceVersion at the start of a body of the
// Kubernetes API, in JSON or protobuf, without decoding the rest.
package objectmeta

import (
	"bytes"
	"errors"
	"io"
	"strconv"
)

// Meta is what is read of a body.
type Meta struct {
	// Version is the resourceVersion. It is 0 if the body has none, if it is not a
	// decimal number, or if the body can't be read.
	Version uint64
	// Deleting says that the object has a deletionTimestamp.
	Deleting bool
}

// A Shape says where a kind of body keeps its resourceVersion.
type Shape struct {
	// The top-level field that holds it, by its JSON name and its protobuf number.
	key   string
	field int
	// The protobuf numbers within that field. deletion is 0 where there is none.
	version, deletion int
	// Limit is the most bytes that are looked at.
	Limit int
}

// Object is an object, or a patch in the form of one. A custom resource's keys are
// sorted, so its annotations and managedFields come before its resourceVersion.
func Object() Shape {
	return Shape{key: "metadata", field: 1, version: 6, deletion: 9, Limit: 256 << 10}
}

// List is a list. One of custom resources has its metadata last, out of reach.
func List() Shape { return Shape{key: "metadata", field: 1, version: 2, Limit: 512} }

// DeleteOptions is the body of a delete.
func DeleteOptions() Shape { return Shape{key: "preconditions", field: 2, version: 2, Limit: 1 << 10} }

// Read takes no more of a body than it needs. short says that the body ended first,
// so that a longer start of it might have the Meta.
func (s Shape) Read(body io.Reader) (meta Meta, short bool) {
	const protobufMagic = "k8s\x00"
	start := make([]byte, len(protobufMagic))
	_, err := io.ReadFull(body, start)
	rest := &io.LimitedReader{R: body, N: int64(s.Limit - len(start))}
	switch {
	case err != nil:
	case string(start) == protobufMagic:
		meta, err = s.readProtobuf(rest)
	default:
		meta, err = s.readJSON(io.MultiReader(bytes.NewReader(start), rest))
	}
	if err != nil {
		return Meta{}, rest.N > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
	}
	return meta, false
}

func parseVersion(text string) uint64 {
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0
	}
	return version
}
