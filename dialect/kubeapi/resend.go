package kubeapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the protobuf fields that lead to an object's generateName.
const (
	envelopeRaw      = 2
	objectMetadata   = 1
	metadataName     = 1
	metadataGenerate = 2
)

// harmfulTwice reports whether a write that may have happened would do harm if it
// happened again. A second create of one name fails, and a second merge patch or apply
// sets the same state.
func harmfulTwice(req *http.Request) bool {
	switch req.Method {
	case http.MethodPatch:
		return strings.HasPrefix(req.Header.Get("Content-Type"), "application/json-patch")
	case http.MethodPost:
		return generatesName(req)
	default:
		return false
	}
}

func generatesName(req *http.Request) bool {
	if req.GetBody == nil {
		return false // It has no body, or can't be sent again anyway.
	}
	reader, err := req.GetBody()
	if err != nil {
		return true
	}
	defer reader.Close()
	body, err := io.ReadAll(reader)
	if err != nil {
		return true
	}
	if envelope, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00")); isProtobuf {
		metadata := field(field(envelope, envelopeRaw), objectMetadata)
		return len(field(metadata, metadataName)) == 0 && len(field(metadata, metadataGenerate)) > 0
	}
	var object struct {
		Metadata struct{ Name, GenerateName string }
	}
	if json.Unmarshal(body, &object) != nil {
		return bytes.Contains(body, []byte("generateName")) // YAML and CBOR spell it out too.
	}
	return object.Metadata.Name == "" && object.Metadata.GenerateName != ""
}

// field returns a protobuf message's field of bytes, or nil.
func field(message []byte, want protowire.Number) []byte {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return value
		}
		message = message[n:]
	}
	return nil
}
