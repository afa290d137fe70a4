package headway

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxQuoted is how much of a file's text an error repeats.
const maxQuoted = 60

// scalarCodec handles one value. want says what it must be, for errors.
func scalarCodec[T comparable](value *T, want string, parse func(*yaml.Node) (T, error), format func(T) *yaml.Node) codec {
	return codec{
		read: func(r *fileReader, path string, n *yaml.Node) {
			err := strconv.ErrSyntax
			if n.Kind == yaml.ScalarNode && !hasForeignTag(n) {
				*value, err = parse(n)
			}
			if errors.Is(err, strconv.ErrRange) {
				r.fail(n.Line, path, describeNode(n)+" is out of range")
			} else if err != nil {
				r.fail(n.Line, path, fmt.Sprintf("must be %s, but is %s", want, describeNode(n)))
			}
		},
		write: func() *yaml.Node {
			var zero T
			if *value == zero {
				return nil
			}
			return format(*value)
		},
	}
}

// textCodec takes any scalar as it was typed, so that a namespace may be 2024 or no.
func textCodec[T ~string](value *T) codec {
	return scalarCodec(value, "text",
		func(n *yaml.Node) (T, error) { return T(n.Value), nil },
		func(v T) *yaml.Node { return textNode(string(v)) })
}

// intCodec reads decimals only: YAML would make 8 of 010.
func intCodec(value *int) codec {
	return scalarCodec(value, "a whole number",
		func(n *yaml.Node) (int, error) { return strconv.Atoi(digits(n)) },
		func(v int) *yaml.Node { return plainNode(strconv.Itoa(v)) })
}

func floatCodec(value *float64) codec {
	return scalarCodec(value, "a number, such as 20 or 0.5",
		func(n *yaml.Node) (float64, error) { return strconv.ParseFloat(digits(n), 64) },
		func(v float64) *yaml.Node { return plainNode(strconv.FormatFloat(v, 'g', -1, 64)) })
}

func durationCodec(value *time.Duration) codec {
	return scalarCodec(value, "a duration with a unit (ms, s, m or h), such as 500ms or 1m30s",
		func(n *yaml.Node) (time.Duration, error) { return time.ParseDuration(n.Value) },
		func(v time.Duration) *yaml.Node { return plainNode(v.String()) })
}

// digits returns a number without YAML's separators, and nothing for quoted text.
func digits(n *yaml.Node) string {
	if isQuoted(n) {
		return ""
	}
	return strings.ReplaceAll(n.Value, "_", "")
}

func plainNode(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func textNode(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(value, "\uFFFD")}
	// Escapes keep control characters off a terminal, and survive any indentation.
	if strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) }) || value == "<<" {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isQuoted(n *yaml.Node) bool {
	return n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// hasForeignTag spots a value such as "!kube-system x", which is a tag to YAML
// and no negation.
func hasForeignTag(n *yaml.Node) bool {
	return n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" && n.Tag != "!!int" && n.Tag != "!!float"
}

// describeNode says what was found in place of a valid value.
func describeNode(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case hasForeignTag(n):
		return "the YAML tag " + quoteBriefly(n.Tag)
	case isQuoted(n):
		return "the quoted text " + quoteBriefly(n.Value)
	default:
		return quoteBriefly(n.Value)
	}
}

func quoteBriefly(text string) string {
	if len(text) > maxQuoted {
		text = strings.ToValidUTF8(text[:maxQuoted], "") + "..."
	}
	return strconv.Quote(text)
}
