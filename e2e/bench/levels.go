package main

import (
	"context"
	"errors"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

func fullCapacity() scenario.Capacity { return scenario.Capacity{Shares: 10, Seats: 24} }
func halfCapacity() scenario.Capacity { return scenario.Capacity{Shares: 5, Seats: 12} }

func tightLevel(ctx context.Context, s *server) error {
	return s.newLevel(ctx, halfCapacity(), flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject})
}

func queueingLevel(ctx context.Context, s *server) error {
	return s.newLevel(ctx, fullCapacity(), scenario.Queueing())
}

// newLevel gives the measured clients a priority level, in place of the one before.
func (s *server) newLevel(ctx context.Context, c scenario.Capacity, whenFull flowcontrolv1.LimitResponse) (err error) {
	if s.level != nil {
		if err := s.level.Delete(ctx); err != nil {
			return err
		}
	}
	s.level, err = scenario.NewLevel(ctx, s.admin, cluster.Operators, c, whenFull)
	return err
}

// halveSeats halves the level for the middle third of the job.
func halveSeats(ctx context.Context, s *server, done progress) (stopper, error) {
	running, stop := context.WithCancel(ctx)
	reach := func(fraction float64) {
		for done() < fraction && running.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
	edited := make(chan error, 1)
	go func() {
		reach(1.0 / 3)
		err := s.level.Resize(ctx, halfCapacity())
		reach(2.0 / 3)
		edited <- errors.Join(err, s.level.Resize(ctx, fullCapacity()))
	}()
	return func() error {
		stop()
		return errors.Join(<-edited, s.level.Await(ctx, fullCapacity()))
	}, nil
}
