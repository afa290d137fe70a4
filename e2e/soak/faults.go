package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// policies take turns in the watched file. Each has its own maxQueue, by which a
// reload is seen. The short queue sheds part of every burst.
var policies = []struct {
	text     string
	maxQueue int
}{
	{"maxQueue: 5000\n", 5000},
	{"maxQueue: 150\nmaxLimit: 4\n", 150},
	{"maxQueue: 4000\nrules:\n- match: {verbs: [create]}\n  class: background\n  rate: 100\n  maxInFlight: 3\n", 4000},
	{"maxQueue: [a bad edit, which must change nothing\n", 4000},
}

func (s *soak) writePolicy(i int) error {
	if err := os.WriteFile(s.policyFile+".new", []byte(policies[i].text), 0o600); err != nil {
		return err
	}
	return os.Rename(s.policyFile+".new", s.policyFile)
}

func (s *soak) watchPolicy(ctx context.Context) error {
	if err := s.writePolicy(0); err != nil {
		return err
	}
	return s.pacer.WatchPolicy(ctx, s.policyFile)
}

// disturb causes faults until running ends. A restart that has begun is finished
// under ctx, so that the server is up afterwards.
func (s *soak) disturb(ctx, running context.Context, duration time.Duration, l *load) (summary string, err error) {
	var cuts, edits, restarts int
	start, restartEvery := time.Now(), min(duration/3, time.Minute)
	restartAt := start.Add(restartEvery / 2)
	for {
		pause(running, time.Second+rand.N(2*time.Second))
		s.relay.Cut()
		cuts++

		edits++
		policy := edits % len(policies)
		if err := s.writePolicy(policy); err != nil {
			return "", err
		}
		pause(running, 2*time.Second)
		for running.Err() == nil && s.pacer.Policy().MaxQueue != policies[policy].maxQueue {
			pause(running, 100*time.Millisecond)
		}
		if running.Err() != nil {
			break
		}

		if time.Now().After(restartAt) {
			// A crash and a shutdown take turns.
			grace := time.Duration(restarts%2) * 3 * time.Second
			if err := s.cluster.RestartAPIServer(ctx, grace); err != nil {
				return "", fmt.Errorf("restarting the apiserver: %w", err)
			}
			restarts++
			restartAt = time.Now().Add(restartEvery)
			fmt.Fprintf(s.out, "%6v  restart %d; creates: %v\n", time.Since(start).Round(time.Second), restarts, &l.creates)
		}
	}
	summary = fmt.Sprintf("faults:   %d restarts, %d cuts, %d policy edits", restarts, cuts, edits)
	if restarts == 0 {
		return summary, fmt.Errorf("%v was too short for a restart, or the policy file was never reloaded", duration)
	}
	return summary, nil
}
