// Package versions finds requests that were of no use from the resourceVersions in
// their answers: writes that changed nothing, conflicts, and repeated reads.
//
// It knows objects only by a hash of their names and by their versions. A version
// is a positive number that grows with each change, and 0 means unknown. Call
// [Record.Begin] as a request is sent, and tell the result how it ended.
//
// A request is reported only when the versions prove that it was wasted, so each
// count is a lower bound.
package versions
