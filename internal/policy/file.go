package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// fileVersion is the newest format. A file that states none is version 1, for good.
	fileVersion = 1
	// MaxFileSize bounds a policy file, and what its aliases expand to. It is the
	// most that a ConfigMap holds.
	MaxFileSize = 1 << 20
)

// Parse reads and validates a policy file. The error gives name, and the line and
// key of each fault.
func Parse(name string, data []byte) (Policy, error) {
	doc, err := parse(name, data)
	if err != nil {
		return Policy{}, err
	}
	return doc.policy, nil
}

func parse(name string, data []byte) (*document, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than 1 MiB, the limit for a policy", name)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	doc := &document{size: len(data)}
	doc.decode(text)
	// A value that wasn't read would make its neighbours look wrong.
	if len(doc.faults) == 0 {
		doc.validate()
	}
	if len(doc.faults) > 0 {
		return nil, doc.faults.report(name)
	}
	return doc, nil
}

// decode reads the one YAML document in text that isn't empty.
func (d *document) decode(text []byte) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var err error
	for err == nil && !d.found {
		err = decoder.Decode(d)
	}
	for err == nil {
		var next yaml.Node
		if err = decoder.Decode(&next); err == nil && len(next.Content) > 0 && !isNull(next.Content[0]) {
			d.fail(place{line: next.Line}, "a second YAML document starts here, but a file holds one policy")
			return
		}
	}
	if !errors.Is(err, io.EOF) {
		d.faults = faults{syntaxFault(text, err)}
	}
}

// UnmarshalYAML has the library's older signature, which is the one that keeps
// KnownFields in force.
func (d *document) UnmarshalYAML(decode func(any) error) error {
	d.found = true
	var root nodeOf
	if err := decode(&root); err != nil || !d.prepare(root.node) {
		return err
	}
	err := decode(&d.policy)
	if wrong := (*yaml.TypeError)(nil); errors.As(err, &wrong) {
		for _, message := range wrong.Errors {
			d.reword(message)
		}
		return nil
	}
	return err
}

// nodeOf gets the library's own node, where decoding into a yaml.Node gets a copy.
type nodeOf struct{ node *yaml.Node }

func (n *nodeOf) UnmarshalYAML(node *yaml.Node) error {
	n.node = node
	return nil
}

// String returns the policy as a file that Parse reads.
func (p Policy) String() string {
	p.Version = fileVersion
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(p), encoder.Close()); err != nil {
		return err.Error()
	}
	return b.String()
}
