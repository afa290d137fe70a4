package objectstate

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"time"
)

// seed makes the hashes useless for guessing a value from outside the process.
var seed = maphash.MakeSeed()

// A State is one version of an object. It is several times larger than what a
// [History] keeps of it, so drop it once it has been added.
type State struct {
	Namespace, Name string
	// Version is the resourceVersion.
	Version string
	// Form names the encoding, the API version and the kind. States of one object
	// can be compared only if they have the same Form.
	Form string
	// Partial says that the body holds only the object's metadata.
	Partial bool

	// content is a hash of the state, and exact one that includes the timestamps.
	content, exact uint64
	fields         []field // ordered by the hash of the path
	managers       []manager
}

// A field is a string, a number or a boolean somewhere in an object.
type field struct {
	path  *path
	value uint64
}

// A manager is an entry of managedFields.
type manager struct {
	name  string
	entry uint64
}

// Read takes an object as the apiserver sends it. now tells a Unix time from other
// numbers. An error means that the body is not a whole object with a version.
func Read(body []byte, now time.Time) (*State, error) {
	r := reader{State: &State{}, now: now}
	var err error
	if envelope, ok := bytes.CutPrefix(body, []byte(protobufMagic)); ok {
		err = r.readProtobuf(envelope)
	} else {
		err = r.readJSON(body)
	}
	if err != nil {
		return nil, err
	}
	if r.Version == "" {
		return nil, errors.New("the object has no resourceVersion")
	}
	slices.SortFunc(r.fields, func(a, b field) int { return cmp.Compare(a.path.hash, b.path.hash) })
	return r.State, nil
}

// A reader collects the fields of one object.
type reader struct {
	*State
	now time.Time
}

func (r *reader) setForm(encoding, apiVersion, kind string) {
	r.Form, r.Partial = encoding+" "+apiVersion+" "+kind, kind == "PartialObjectMetadata"
}

// addText adds a field whose value may be a timestamp, or hold some.
func (r *reader) addText(p *path, text string) {
	r.add(p, maphash.String(seed, text), maphash.String(seed, withoutTimestamps(text, r.now)))
}

// add takes the hashes of a value as it is, and without its timestamps.
func (r *reader) add(p *path, exact, content uint64) {
	r.fields = append(r.fields, field{p, exact})
	// Sums don't depend on the order in which a map's keys are visited.
	r.exact += maphash.Comparable(seed, [...]uint64{p.hash, exact})
	r.content += maphash.Comparable(seed, [...]uint64{p.hash, content})
}

// maxManagers bounds what a History keeps. Real objects have a handful.
const maxManagers = 32

func (r *reader) addManager(name string, entry []byte) {
	if len(r.managers) < maxManagers {
		r.managers = append(r.managers, manager{shorten(name), maphash.Bytes(seed, entry)})
	}
}

// isBookkeeping reports whether a field changes merely because the object was written.
func isBookkeeping(p *path) bool {
	switch p.key {
	case "resourceVersion", "generation", "managedFields":
		return p.parent.isMetadata()
	case "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation":
		return p.parent.key == "annotations" && p.parent.parent.isMetadata()
	default:
		return p.key == "observedGeneration"
	}
}
