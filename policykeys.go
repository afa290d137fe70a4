package headway

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A codec ties one value of a policy to its place in the file, both ways.
type codec struct {
	read func(r *fileReader, path string, n *yaml.Node)
	// write returns nil for a zero value, which the file leaves out.
	write func() *yaml.Node
}

type fileKey struct {
	name string
	codec
}

// policyCodec and ruleCodec are the file's format. Stored files must open in every
// later release: add keys, but never rename or remove one.
func policyCodec(p *Policy, version *int) codec {
	return mappingCodec([]fileKey{
		{"version", intCodec(version)},
		{"maxQueue", intCodec(&p.MaxQueue)},
		{"maxPause", durationCodec(&p.MaxPause)},
		{"maxLimit", intCodec(&p.MaxLimit)},
		{"delayTarget", durationCodec(&p.DelayTarget)},
		{"configQPS", textCodec(&p.ConfigQPS)},
		{"rules", listCodec(&p.Rules, ruleCodec, yaml.Node{Kind: yaml.MappingNode}, 0)},
	})
}

func ruleCodec(r *Rule) codec {
	return mappingCodec([]fileKey{
		{"name", textCodec(&r.Name)},
		{"match", mappingCodec([]fileKey{
			{"verbs", namesCodec(&r.Match.Verbs)},
			{"groups", namesCodec(&r.Match.Groups)},
			{"resources", namesCodec(&r.Match.Resources)},
			{"subresources", namesCodec(&r.Match.Subresources)},
			{"namespaces", namesCodec(&r.Match.Namespaces)},
		})},
		{"class", textCodec(&r.Class)},
		{"attempts", intCodec(&r.Attempts)},
		{"backoff", mappingCodec([]fileKey{
			{"initial", durationCodec(&r.Backoff.Initial)},
			{"max", durationCodec(&r.Backoff.Max)},
		})},
		{"retryFor", durationCodec(&r.RetryFor)},
		{"maxWait", durationCodec(&r.MaxWait)},
		{"maxInFlight", intCodec(&r.MaxInFlight)},
		{"rate", floatCodec(&r.Rate)},
		{"burst", intCodec(&r.Burst)},
	})
}

// read gives n to c. A key without a value is as good as absent.
func (r *fileReader) read(c codec, path string, n *yaml.Node) {
	if n = resolve(n); !isNull(n) && len(r.faults) <= maxFileErrors {
		c.read(r, path, n)
	}
}

func mappingCodec(keys []fileKey) codec {
	return codec{
		read: func(r *fileReader, path string, n *yaml.Node) { r.readKeys(keys, path, n, map[string]bool{}) },
		write: func() *yaml.Node {
			n := &yaml.Node{Kind: yaml.MappingNode}
			for _, key := range keys {
				if value := key.write(); value != nil {
					n.Content = append(n.Content, textNode(key.name), value)
				}
			}
			if len(n.Content) == 0 {
				return nil
			}
			return n
		},
	}
}

// readKeys reads a mapping, then those that it merges with "<<". taken holds the
// keys that have their value, since the first one wins.
func (r *fileReader) readKeys(keys []fileKey, path string, n *yaml.Node, taken map[string]bool) {
	if n.Kind != yaml.MappingNode {
		r.fail(n.Line, path, fmt.Sprintf("expected keys (%s), but found %s", keyNames(keys), describeNode(n)))
		return
	}
	var merged []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, line, value := resolve(pair[0]).Value, pair[0].Line, resolve(pair[1])
		i := slices.IndexFunc(keys, func(k fileKey) bool { return k.name == name })
		at := strings.TrimPrefix(path+"."+name, ".")
		switch {
		case len(r.faults) > maxFileErrors:
			return
		case name == "<<" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name == "<<":
			merged = append(merged, value)
		case i < 0:
			r.fail(line, path, fmt.Sprintf("unknown key %s; %s", quoteBriefly(name), suggestKey(name, keys)))
		case seen[name] > 0:
			r.fail(line, at, fmt.Sprintf("is already set on line %d", seen[name]))
		default:
			if seen[name] = line; !taken[name] {
				taken[name], r.lines[at] = true, line
				r.read(keys[i].codec, at, value)
			}
		}
	}
	for _, m := range merged {
		r.readKeys(keys, path, resolve(m), taken)
	}
}

// listCodec handles a list. zero is how an element with the zero value is written.
func listCodec[T any](list *[]T, element func(*T) codec, zero yaml.Node, style yaml.Style) codec {
	return codec{
		read: func(r *fileReader, path string, n *yaml.Node) {
			if n.Kind != yaml.SequenceNode {
				r.fail(n.Line, path, `must be a list, in [brackets] or with "- " before each item, but is `+describeNode(n))
				return
			}
			for i, item := range n.Content {
				var value T
				at := path + "[" + strconv.Itoa(i) + "]"
				if isNull(resolve(item)) {
					r.fail(item.Line, at, "is empty")
				}
				r.read(element(&value), at, item)
				*list = append(*list, value)
			}
		},
		write: func() *yaml.Node {
			if len(*list) == 0 {
				return nil
			}
			n := &yaml.Node{Kind: yaml.SequenceNode, Style: style}
			for i := range *list {
				item := element(&(*list)[i]).write()
				if item == nil {
					item = &zero
				}
				n.Content = append(n.Content, item)
			}
			return n
		},
	}
}

func namesCodec(list *[]string) codec {
	return listCodec(list, textCodec[string], *textNode(""), yaml.FlowStyle)
}

func keyNames(keys []fileKey) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.name
	}
	return strings.Join(names, ", ")
}

// suggestKey names the valid key that is nearest to name, and lists them all if
// even that one is far.
func suggestKey(name string, keys []fileKey) string {
	name = strings.ToLower(name[:min(len(name), maxQuoted)])
	distance := func(k fileKey) int { return editDistance(name, strings.ToLower(k.name)) }
	nearest := slices.MinFunc(keys, func(a, b fileKey) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(name)/3) {
		return fmt.Sprintf("did you mean %q?", nearest.name)
	}
	return fmt.Sprintf("the nearest is %q, and the keys here are %s", nearest.name, keyNames(keys))
}

// editDistance counts the insertions, deletions and replacements that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
