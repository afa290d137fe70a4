package metrics

import "time"

// An Option adds something to report, to [NewCollector] or [DebugHandler].
type Option func(*sources)

type ageFunc func() (time.Duration, bool)

// sources is what there is to report beside the Pacer.
type sources struct {
	caches map[string]ageFunc
	guards []func() map[string]uint64
}

func newSources(opts []Option) sources {
	s := sources{caches: map[string]ageFunc{}}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return s
}

// WithCache reports the age of a cache, such as one from package cache. If two
// have the same name, the later wins. A nil cache is ignored.
func WithCache(name string, cache interface{ Age() (time.Duration, bool) }) Option {
	return func(s *sources) {
		if cache != nil {
			s.caches[clean(name, maxLabel)] = cache.Age
		}
	}
}

// WithGuard reports the refusals of a guard, such as one from module nodeguard.
// Those of several guards are added up. A nil guard is ignored.
func WithGuard(guard interface{ Refusals() map[string]uint64 }) Option {
	return func(s *sources) {
		if guard != nil {
			s.guards = append(s.guards, guard.Refusals)
		}
	}
}

func (s *sources) refusals() map[string]uint64 {
	sum := map[string]uint64{}
	for _, refusals := range s.guards {
		for reason, n := range refusals() {
			sum[clean(reason, maxLabel)] += n
		}
	}
	return sum
}
