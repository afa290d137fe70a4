// Package headway paces a program's API requests: as fast as the server can take
// them, with the ones that keep the program alive going first.
//
// Most programs need only an adapter, such as kube.Wrap for client-go. Come here
// to tune, observe or share what it does:
//
//   - [New] makes a [Pacer] with a [Policy], and [Pacer.Stats] shows it at work.
//   - [WithClass], [Supersede] and [FailFast] change how one context's requests wait.
//   - [Throttled] asks any adapter's error whether it was a throttle, and until when.
//
// The package knows no protocol. An adapter describes a [Request] to [Pacer.Do]
// and judges each [Answer].
package headway
