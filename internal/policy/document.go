package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	mergeKey = "<<"
	// maxKeys is where a mapping is cut, since the library compares each key with
	// every other. Such a mapping has more unknown keys than are reported anyway.
	maxKeys = 64
)

// A document is a policy file that is being decoded.
type document struct {
	policy Policy
	found  bool // the file has more than blanks, comments and nulls
	faults faults

	// The library's errors give a line but no key, and one line may hold many keys.
	// So each node's Line is replaced by its index in nodes.
	nodes []placedNode
	// size is that of the file with the aliases met so far expanded, and anchored
	// has the expanded size of each anchor's node.
	size     int
	anchored map[*yaml.Node]int
}

type placedNode struct {
	place
	node *yaml.Node
}

func (d *document) fail(at place, text string) { d.faults = append(d.faults, fault{at, text}) }

// prepare readies the tree for the library, and reports whether to decode it.
func (d *document) prepare(root *yaml.Node) bool {
	d.anchored = map[*yaml.Node]int{}
	if d.measure(root); d.size > MaxFileSize {
		return false
	}
	// The version comes first, or a newer format's keys would be reported as misspelt.
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		key, value := root.Content[i], resolve(root.Content[i+1])
		if key.Value == "version" && value.Value != strconv.Itoa(fileVersion) {
			d.fail(place{key.Line, "version"}, fmt.Sprintf("this release of Headway reads version %d, but the file has %s", fileVersion, describe(value)))
			return false
		}
	}
	d.index(root, place{line: root.Line})
	return true
}

// measure returns n's size with its aliases expanded. It expands nothing, so its
// cost is that of the file.
func (d *document) measure(n *yaml.Node) int {
	if n.Kind == yaml.AliasNode {
		expansion, closed := d.anchored[n.Alias]
		if !closed {
			expansion = MaxFileSize // It stands inside what it names, and never ends.
		}
		if d.size += expansion; d.size > MaxFileSize {
			d.fail(place{line: n.Line}, "the aliases expand the file past 1 MiB, the limit for a policy")
		}
		return expansion
	}
	total := 1 + len(n.Value)
	for _, child := range n.Content {
		if total += d.measure(child); d.size > MaxFileSize {
			break
		}
	}
	if n.Anchor != "" {
		d.anchored[n] = total
	}
	return total
}

// index records the place of n and of all under it, and returns the node that
// stands for n. An alias gets a copy of its anchor's node, so that an error names
// the key where it is used.
func (d *document) index(n *yaml.Node, at place) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		anchor := *n.Alias
		return d.number(&anchor, at)
	}
	switch n.Kind {
	case yaml.ScalarNode:
		if isNull(n) {
			n.Value = "" // Version 1 takes "!!null x" for null, and the library doesn't.
		}
	case yaml.SequenceNode:
		n.Tag = ""
		for i, item := range n.Content {
			itemAt := place{item.Line, fmt.Sprintf("%s[%d]", clip(at.path), i)}
			if isNull(resolve(item)) {
				d.fail(itemAt, "is empty") // The library would drop it, and widen a match.
			}
			n.Content[i] = d.index(item, itemAt)
		}
	case yaml.MappingNode:
		n.Tag = ""
		d.indexKeys(n, at)
	}
	return d.number(n, at)
}

// indexKeys also gathers every "<<" of a mapping into one, which is all that the
// library takes.
func (d *document) indexKeys(n *yaml.Node, at place) {
	var kept, merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, line := resolve(pair[0]).Value, pair[0].Line
		valueAt := place{line, strings.TrimPrefix(clip(at.path)+"."+clip(name), ".")}
		value := d.index(pair[1], valueAt)
		switch {
		case name == mergeKey && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name == mergeKey:
			merged = append(merged, value)
		case lines[name] > 0:
			d.fail(valueAt, fmt.Sprintf("is already set on line %d", lines[name]))
		case len(lines) < maxKeys:
			lines[name] = line
			kept = append(kept, d.number(&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}, place{line, at.path}), value)
		}
	}
	if i := slices.IndexFunc(merged, func(m *yaml.Node) bool { return m.Kind != yaml.MappingNode }); i >= 0 {
		d.fail(d.nodes[merged[i].Line].place, `must be a mapping or a list of them, but is `+describe(merged[i]))
	} else if len(merged) > 0 {
		kept = append(kept, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!merge", Value: mergeKey}, &yaml.Node{Kind: yaml.SequenceNode, Content: merged})
	}
	n.Content = kept
}

func (d *document) number(n *yaml.Node, at place) *yaml.Node {
	n.Line = len(d.nodes)
	d.nodes = append(d.nodes, placedNode{at, n})
	return n
}

// validate records what makes no sense in the decoded policy. A field that came
// through an alias or a merge gets the line of the nearest key above it.
func (d *document) validate() {
	problems := d.policy.problems()
	if len(problems) == 0 {
		return
	}
	lines := map[string]int{}
	for _, n := range d.nodes {
		lines[n.path] = n.line // A mapping comes after its keys, which share its path.
	}
	for _, p := range problems {
		path := p.field
		for lines[path] == 0 && path != "" {
			path = path[:max(strings.LastIndexAny(path, ".["), 0)]
		}
		d.fail(place{lines[path], p.field}, p.text)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
