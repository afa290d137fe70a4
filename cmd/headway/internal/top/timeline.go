package top

import (
	"slices"
	"time"
)

// mostPoints keeps the timeline of a long sample readable.
const mostPoints = 120

// timeline has a point for each reading that gave rates. The other apiservers
// count in it with their last rates.
func (rec *recording) timeline() []Point {
	points, latest, mixed := []Point{}, map[serverID]reading{}, rec.mixedServers()
	for _, r := range rec.readings {
		if r.span <= 0 || mixed[r.server] {
			continue
		}
		latest[r.server] = r
		p := Point{From: rec.offset(r.at.Add(-r.span)), To: rec.offset(r.at)}
		if len(points) > 0 {
			p.From = max(p.From, points[len(points)-1].To)
		}
		for _, last := range latest {
			// One that has missed several turns has stopped.
			if r.at.Sub(last.at) <= 3*last.span {
				p.add(last)
			}
		}
		points = append(points, p)
	}
	if len(points) <= mostPoints {
		return points
	}
	var merged []Point
	for run := range slices.Chunk(points, (len(points)+mostPoints-1)/mostPoints) {
		merged = append(merged, peak(run))
	}
	return merged
}

func (rec *recording) offset(t time.Time) float64 {
	return max(t.Sub(rec.from), 0).Round(10 * time.Millisecond).Seconds()
}

func (p *Point) add(r reading) {
	seconds := r.span.Seconds()
	for answer, n := range r.counts.Answered {
		if !isLikeTops(answer.Operation) {
			p.PerSecond += n / seconds
		}
		if isFailure(answer.Code) {
			p.FailedPerSecond += n / seconds
		}
	}
	for _, n := range r.counts.Throttled {
		p.RejectedPerSecond += n / seconds
	}
	for _, level := range r.levels {
		p.Waiting += level.Waiting
	}
}

// peak keeps the highest of each figure, since a mean would hide a short burst.
func peak(points []Point) (p Point) {
	for _, q := range points {
		p = Point{
			points[0].From, q.To, max(p.PerSecond, q.PerSecond), max(p.FailedPerSecond, q.FailedPerSecond),
			max(p.RejectedPerSecond, q.RejectedPerSecond), max(p.Waiting, q.Waiting),
		}
	}
	return p
}
