package objectstate

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A Kind says how a version of an object relates to those before it.
type Kind int

const (
	// First means that there is nothing to compare with.
	First Kind = iota
	// Unchanged means that this is the same version as the last one.
	Unchanged
	// Progress is a state that the object hasn't had lately.
	Progress
	// Returned is a change back to one of the object's last eight states.
	Returned
	// Timestamps is a new version in which only timestamps differ.
	Timestamps
	// Rewritten is a new version in which no field differs. Either only bookkeeping
	// changed, or a version between the two wasn't seen, or the State is Partial.
	Rewritten
)

func (k Kind) String() string {
	return [...]string{"first", "unchanged", "progress", "returned", "timestamps", "rewritten"}[k]
}

// A Change is how one version differs from the one before it.
type Change struct {
	Kind Kind
	// Paths names at most eight of the fields that differ, timestamps included, in
	// alphabetical order. A field that was removed is named if it changed lately.
	Paths []string
	// Managers names the field managers whose entry in managedFields changed, came
	// or went: the writer, and any that it took a field from. An entry's time is in
	// seconds, so a manager that rewrites its own fields shows once a second.
	Managers []string
}

// Heartbeat reports whether only timestamps changed whose names say that they are
// a sign of life.
func (c Change) Heartbeat() bool {
	return c.Kind == Timestamps && len(c.Paths) > 0 && !slices.ContainsFunc(c.Paths, func(path string) bool {
		path = strings.ToLower(path)
		return !strings.Contains(path, "heartbeat") && !strings.HasSuffix(path, "renewtime")
	})
}

// NamedIn reports whether a patch names any of the fields that changed, by its last key.
func (c Change) NamedIn(patch []byte) bool {
	return slices.ContainsFunc(c.Paths, func(path string) bool {
		// The end of a key will do, which spares undoing how a JSON patch escapes a slash.
		path = strings.TrimRight(listIndexes.ReplaceAllString(path, ""), "]")
		return bytes.Contains(patch, []byte(path[strings.LastIndexAny(path, "./[")+1:]))
	})
}

var listIndexes = regexp.MustCompile(`(\[\d+\])+$`)

const (
	// recentStates is the longest cycle that is found. A list that is built from a
	// small Go map comes in up to eight orders.
	recentStates = 8
	maxPaths     = 8
	// maxFields bounds a History. In a larger object every change is still
	// classified, but only some are named.
	maxFields = 1024
)

// A History holds hashes of the recent states of one object, in at most about
// 8 kB and the names of its managers. The zero value is empty. It is not safe for
// concurrent use.
type History struct {
	form, version string
	exact         uint64
	states        []uint64 // distinct, the latest first
	fields        []fieldHash
	managers      []manager
	changed       []namedPath // the latest first
}

type fieldHash struct{ path, value uint32 }

// short keeps the high bits, so that fields stay in order.
func short(hash uint64) uint32 { return uint32(hash >> 32) }

type namedPath struct {
	hash uint32
	name string
}

// Add compares the object's next version with the earlier ones, and remembers it.
func (h *History) Add(s *State) Change {
	if s.Form != h.form {
		*h = History{form: s.Form}
	}
	if s.Version == h.version {
		return Change{Kind: Unchanged}
	}
	age := slices.Index(h.states, s.content)
	c := Change{Kind: h.classify(age, s.exact)}
	fields := s.fields[:min(len(s.fields), maxFields)]
	if c.Kind != First {
		c.Paths, c.Managers = h.changedPaths(s.fields), changedManagers(h.managers, s.managers)
	}

	if age >= 0 {
		h.states = slices.Delete(h.states, age, age+1)
	}
	h.states = slices.Insert(h.states[:min(len(h.states), recentStates-1)], 0, s.content)
	h.version, h.exact, h.managers = s.Version, s.exact, s.managers
	h.fields = slices.Grow(h.fields[:0], len(fields))
	for _, f := range fields {
		h.fields = append(h.fields, fieldHash{short(f.path.hash), short(f.value)})
	}
	return c
}

func (h *History) classify(age int, exact uint64) Kind {
	switch {
	case len(h.states) == 0:
		return First
	case age < 0:
		return Progress
	case age > 0:
		return Returned
	case exact != h.exact:
		return Timestamps
	default:
		return Rewritten
	}
}

func (h *History) changedPaths(fields []field) []string {
	var changed []namedPath
	for _, f := range fields {
		hash := short(f.path.hash)
		i, found := slices.BinarySearchFunc(h.fields, hash, func(f fieldHash, hash uint32) int { return cmp.Compare(f.path, hash) })
		if i == maxFields || len(changed) == maxPaths {
			break
		}
		if !found || h.fields[i].value != short(f.value) {
			changed = append(changed, namedPath{hash, shorten(f.path.String())})
		}
	}
	var earlier []namedPath
	for _, p := range h.changed {
		_, had := slices.BinarySearchFunc(h.fields, p.hash, func(f fieldHash, hash uint32) int { return cmp.Compare(f.path, hash) })
		_, has := slices.BinarySearchFunc(fields, p.hash, func(f field, hash uint32) int { return cmp.Compare(short(f.path.hash), hash) })
		switch {
		case had && !has && len(changed) < maxPaths:
			changed = append(changed, p)
		case !slices.Contains(changed, p):
			earlier = append(earlier, p)
		}
	}
	var names []string
	for _, p := range changed {
		names = append(names, p.name)
	}
	slices.Sort(names)
	h.changed = append(changed, earlier[:min(len(earlier), maxPaths-len(changed))]...)
	return names
}

func changedManagers(before, after []manager) []string {
	var names []string
	for _, m := range slices.Concat(before, after) {
		if m.name != "" && slices.Contains(before, m) != slices.Contains(after, m) {
			names = append(names, m.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
