package scale

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

// Options tunes a [Client]. The zero value works.
type Options struct {
	// ReplicasPath is where the resource keeps its desired count: the
	// specReplicasPath of its CustomResourceDefinition. The default is
	// ".spec.replicas". It is used only once the scale subresource has confirmed it,
	// so a wrong path costs requests, and never gives a wrong count.
	ReplicasPath string

	// Namespace and LabelSelector narrow the Client's own informer. Other
	// objects are read from the server. The default is every object.
	Namespace     string
	LabelSelector string

	// Informer is one that the program already runs for the same resource, with
	// typed or unstructured objects. By default the Client runs its own.
	// The program starts and stops it. One that spans several namespaces shows no
	// bookmarks, so only its events count as signs of life.
	Informer Informer

	// MaxStale is how long cached counts are served once the watch is broken,
	// or is not known to work. The default is two minutes, which is twice the
	// server's interval between bookmarks.
	MaxStale time.Duration

	// Attempts is how many times a resize may run, while others keep changing
	// the count, before a conflict is returned. The default is 8.
	Attempts int
}

func (o Options) withDefaults() (Options, error) {
	if o.MaxStale < 0 || o.Attempts < 0 {
		return o, fmt.Errorf("MaxStale (%v) and Attempts (%d) can't be negative", o.MaxStale, o.Attempts)
	}
	if o.Informer != nil && (o.Namespace != "" || o.LabelSelector != "") {
		return o, errors.New("an Informer has its own scope: leave Namespace and LabelSelector empty")
	}
	if problems := rest.IsValidPathSegmentName(o.Namespace); len(problems) > 0 {
		return o, fmt.Errorf("invalid Namespace %q: %s", o.Namespace, strings.Join(problems, ", "))
	}
	if _, err := labels.Parse(o.LabelSelector); err != nil {
		return o, fmt.Errorf("invalid LabelSelector %q: %w", o.LabelSelector, err)
	}
	o.ReplicasPath = cmp.Or(o.ReplicasPath, ".spec.replicas")
	o.MaxStale = cmp.Or(o.MaxStale, 2*time.Minute)
	o.Attempts = cmp.Or(o.Attempts, 8)
	return o, nil
}

// parsePath splits a path by the rules for a CRD's specReplicasPath.
func parsePath(path string) ([]string, error) {
	fields := strings.Split(strings.TrimPrefix(path, "."), ".")
	if !strings.HasPrefix(path, ".spec.") || slices.Contains(fields, "") || strings.ContainsAny(path, "[]") {
		return nil, fmt.Errorf("invalid ReplicasPath %q: want field names under .spec, such as .spec.pool.size", path)
	}
	return fields, nil
}
