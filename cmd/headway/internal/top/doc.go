// Package top finds out who fills an apiserver, from what the server says about
// itself. It only reads.
//
// A [Sampler] polls /metrics, the priority and fairness dumps and the flow-control
// objects, briefly watches the resources that are updated most, and keeps a summary
// of each answer. [Sampler.Report] measures levels, clients, leases, operations and
// objects from those summaries and diagnoses them. [Text], [JSON], [HTML] and
// [Live] show the report.
//
// Metrics count every request but name no user. The dump names users but shows
// only one moment. So the figures of a level are exact, and the ranking of
// clients is a sample, weighted by the time that requests spend in the server.
package top
