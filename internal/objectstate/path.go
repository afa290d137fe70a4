package objectstate

import (
	"hash/maphash"
	"strconv"
	"strings"
)

// A path leads to a value within an object. The zero path is the object itself.
type path struct {
	parent *path
	key    string
	index  int // in a list, or -1 for a key
	depth  int
	hash   uint64
}

func (p *path) child(key string) *path { return p.step(key, -1) }

func (p *path) item(index int) *path { return p.step("", index) }

func (p *path) step(key string, index int) *path {
	hash := maphash.Comparable(seed, [...]uint64{p.hash, maphash.String(seed, key), uint64(index)})
	return &path{p, key, index, p.depth + 1, hash}
}

func (p *path) isMetadata() bool { return p.depth == 1 && p.key == "metadata" }

// String gives status.conditions[0].reason, or metadata.labels[example.com/tier].
func (p *path) String() string {
	switch {
	case p.parent == nil:
		return ""
	case p.index >= 0:
		return p.parent.String() + "[" + strconv.Itoa(p.index) + "]"
	case p.key == "" || strings.ContainsAny(p.key, "./[] "):
		return p.parent.String() + "[" + p.key + "]"
	case p.depth == 1:
		return p.key
	default:
		return p.parent.String() + "." + p.key
	}
}

// shorten bounds a name that is kept, and frees it from the body that it was in.
func shorten(name string) string {
	const maxName = 256
	if len(name) <= maxName {
		return strings.Clone(name)
	}
	return strings.ToValidUTF8(name[:maxName], "") + "…"
}
