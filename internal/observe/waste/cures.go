package waste

import "strings"

// A reader is the kind of person who gets a cure, and so what they can change.
type reader int

const (
	// An operator runs a program that comes through the proxy, and may not have its source.
	operator reader = iota
	helmUser
	clientGoAuthor
	controllerRuntimeAuthor
)

func (c Caller) reader() reader {
	switch site := c.Stack.Site(); {
	case strings.HasPrefix(site.Function, "helm.sh/"), site.File == "" && strings.EqualFold(c.Program, "helm"):
		return helmUser
	case site.File == "":
		return operator
	case c.Stack.ThroughControllerRuntime():
		return controllerRuntimeAuthor
	default:
		return clientGoAuthor
	}
}

// Cure says what usually removes a kind of waste, in terms of what this caller can change.
func (c Caller) Cure(kind Kind) string {
	switch r := c.reader(); r {
	case helmUser:
		return helmCure(kind)
	case operator:
		return operatorCure(kind)
	default:
		return authorCure(kind, r == controllerRuntimeAuthor)
	}
}

func authorCure(kind Kind, controllerRuntime bool) string {
	also := func(text string) string {
		if controllerRuntime {
			return " " + text
		}
		return ""
	}
	switch kind {
	case UnchangedWrite:
		return "Compare with the current object, and skip the write if nothing differs. " +
			"If this code already compares, its check always finds a difference: look for a pointer compared with a value, a field that the server defaults, or nil against empty." +
			also("controllerutil.CreateOrPatch compares for you.")
	case TimestampOnlyWrite:
		return "Set the timestamp only when something else changes, as meta.SetStatusCondition does. Report liveness in a Lease or a metric."
	case HotLoop:
		return "Each write causes the next. Write a timestamp only when something else changes, sort lists that come from maps, and give each field one owner." +
			also("predicate.GenerationChangedPredicate keeps a status write from starting a reconcile.")
	case ForeseeableConflict:
		return "Build on the object that the last write returned, and not on a cached copy." +
			also("From v0.25, controller-runtime's experimental EnableReadYourWritesConsistency makes reads wait for it, but is faulty for a resource that is cached in several namespaces.")
	case OverlappingWrite:
		return "This process wrote the object twice at once. Make the two writes one, or let each patch only its own fields, without a resourceVersion."
	case RepeatedRead:
		if controllerRuntime {
			return "Read from a cache, as the manager's client does, or watch instead of polling."
		}
		return "Read from a cache, such as an informer's lister, or watch instead of polling."
	default:
		return "Another writer came first. Patch only your own fields, without a resourceVersion, or use server-side apply."
	}
}

func operatorCure(kind Kind) string {
	switch kind {
	case UnchangedWrite:
		return "The objects were already up to date. Apply only what has changed, or run less often."
	case TimestampOnlyWrite:
		return "Take the timestamp out of the manifest, or have the program write it less often."
	case HotLoop:
		return "The program keeps rewriting an object. If another one changes the same fields, configure one of them to leave those alone."
	case ForeseeableConflict:
		return "The program writes from an outdated copy of the object. It usually tries again; if this is frequent, tell its authors."
	case OverlappingWrite:
		return "Two writes to one object were sent at once. Run fewer jobs in parallel, or give each object to one job."
	case RepeatedRead:
		return "The program asks again for objects that haven't changed. Poll less often, or wait with a watch, as 'kubectl wait' does."
	default:
		return "Another writer came first. Find it with 'kubectl get --show-managed-fields', and give each field one owner."
	}
}

func helmCure(kind Kind) string {
	switch kind {
	case UnchangedWrite:
		return "Helm patches resources that haven't changed. Skip the upgrade when neither the chart nor its values have."
	case TimestampOnlyWrite:
		return "A template probably calls 'now'. Use a checksum of the content instead, which changes only with it."
	case RepeatedRead:
		return "Helm reads each resource more than once, and polls while it waits. Leave out --wait where nothing depends on it."
	case OverlappingWrite:
		return "Two releases or runs wrote one object at once. Give each object to one release."
	default:
		return "A controller changes the same object as the chart. Leave the fields that it owns, such as replicas, out of the chart."
	}
}
