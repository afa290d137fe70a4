package policy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// The file's values have types of their own, because the library's defaults would
// misread some silently: 010 as 8, 1.5 as 1, and "!kube-system" as nothing.
type (
	// An Integer is a whole number in decimal.
	Integer int
	// A Number may have a fraction.
	Number float64
	// A Duration has a unit, as in "1m30s".
	Duration time.Duration
	// A Text is any scalar as it was typed, so that a namespace may be 2024 or no.
	Text string
	// Names is a list of texts, printed on one line.
	Names []string
)

// UnmarshalYAML implements yaml.Unmarshaler.
func (i *Integer) UnmarshalYAML(n *yaml.Node) error {
	value, err := strconv.Atoi(digits(n))
	*i = Integer(value)
	return checkScalar(n, err, "a whole number")
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (f *Number) UnmarshalYAML(n *yaml.Node) error {
	value, err := strconv.ParseFloat(digits(n), 64)
	*f = Number(value)
	return checkScalar(n, err, "a number, such as 20 or 0.5")
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(n *yaml.Node) error {
	value, err := time.ParseDuration(n.Value)
	*d = Duration(value)
	return checkScalar(n, err, "a duration with a unit (ms, s, m or h), such as 500ms or 1m30s")
}

// MarshalYAML implements yaml.Marshaler.
func (d Duration) MarshalYAML() (any, error) { return d.String(), nil }

func (d Duration) String() string { return time.Duration(d).String() }

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *Text) UnmarshalYAML(n *yaml.Node) error {
	*t = Text(n.Value)
	// YAML keeps a non-breaking space around a value, and the rule would never match.
	if trimmed := strings.TrimSpace(n.Value); n.Style == 0 && trimmed != "" {
		*t = Text(trimmed)
	}
	return checkScalar(n, nil, "text")
}

// MarshalYAML implements yaml.Marshaler.
func (t Text) MarshalYAML() (any, error) { return textNode(string(t)), nil }

// UnmarshalYAML implements yaml.Unmarshaler.
func (names *Names) UnmarshalYAML(n *yaml.Node) error {
	var texts []Text
	err := n.Decode(&texts)
	for _, text := range texts {
		*names = append(*names, string(text))
	}
	return err
}

// MarshalYAML implements yaml.Marshaler.
func (names Names) MarshalYAML() (any, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, name := range names {
		list.Content = append(list.Content, textNode(name))
	}
	return list, nil
}

// checkScalar words the outcome of parsing n as the library words its own errors,
// so that decoding goes on and finds the rest. want says what n must be.
func checkScalar(n *yaml.Node, err error, want string) error {
	var problem string
	switch {
	case errors.Is(err, strconv.ErrRange):
		problem = describe(n) + " is out of range"
	case err != nil || n.Kind != yaml.ScalarNode || hasForeignTag(n):
		problem = fmt.Sprintf("must be %s, but is %s", want, describe(n))
	default:
		return nil
	}
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: %s", n.Line, problem)}}
}

// digits returns a number without YAML's separators, and nothing for quoted text.
func digits(n *yaml.Node) string {
	if isQuoted(n) {
		return ""
	}
	return strings.ReplaceAll(n.Value, "_", "")
}

func textNode(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(value, "\uFFFD")}
	// Escapes keep control characters off a terminal, and survive any indentation.
	if strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) }) || value == mergeKey {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func isQuoted(n *yaml.Node) bool {
	return n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// hasForeignTag spots a value such as "!kube-system x", which YAML reads as a tag
// where its writer meant a negation.
func hasForeignTag(n *yaml.Node) bool {
	return n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" && n.Tag != "!!int" && n.Tag != "!!float"
}
