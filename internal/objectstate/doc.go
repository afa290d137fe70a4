// Package objectstate tells whether a Kubernetes object makes progress, or is
// given new versions of states that it has just had.
//
// [Read] reduces one version of an object, in JSON or protobuf, to a hash for each
// field. A [History] compares it with the versions before it. Neither keeps a
// field's value, and the hashes mean nothing outside this process.
//
// An object's state is all of its fields, with two exceptions:
//
//   - Bookkeeping, which changes because the object was written: resourceVersion,
//     generation, managedFields, any observedGeneration, and the annotations that
//     count a workload's revisions.
//   - Timestamps: a date with a time of day, alone or within a short text, and a
//     number that is the present Unix time.
//
// The order of a list is part of the state.
package objectstate
