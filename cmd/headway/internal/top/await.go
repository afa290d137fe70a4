package top

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

const (
	// longSilence is how long the first answer takes before the user is told.
	longSilence = 3 * time.Second
	// giveUpAfter is how long top tries a server that times out or answers 5xx.
	giveUpAfter = time.Minute
	// overtime is how much longer a sample may take, to end a watch or to see who floods.
	overtime = 4 * time.Second
)

// Sample returns a report once d has passed since the start, or sooner if ctx
// ends. It takes longer while the server is slow to give its first answers.
// It fails if the server can't be reached, or lets nothing be read.
func (s *Sampler) Sample(ctx context.Context, d time.Duration) (*Report, error) {
	err := s.await(ctx, func(rec *recording) bool { return rec.complete(time.Now(), d, s.opts.WatchObjects) })
	if err != nil {
		return nil, err
	}
	return s.Report(), nil
}

// await returns once done is true or ctx ends, unless there is nothing to report.
func (s *Sampler) await(ctx context.Context, done func(*recording) bool) error {
	told := s.opts.Progress == nil
	for {
		trying := s.client.trying()
		s.mu.Lock()
		err, finished, empty := s.rec.failure(trying), done(&s.rec), s.rec.empty()
		s.mu.Unlock()
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil && empty:
			return errors.New("stopped before the server answered")
		case ctx.Err() != nil, finished && !empty:
			return nil
		case empty && trying >= longSilence && !told:
			told = true
			s.opts.Progress(mask.Text(fmt.Sprintf("the server at %s hasn't answered for %s; still trying, for up to %s",
				s.client.address, english.Duration(longSilence), english.Duration(giveUpAfter))))
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// complete reports whether a sample of length d may end.
func (rec *recording) complete(now time.Time, d time.Duration, watching bool) bool {
	elapsed := now.Sub(rec.from)
	if elapsed < d || rec.lookingUp {
		return false
	}
	for src := range levelsDump {
		if rec.outcomes[src].tries == 0 {
			return false
		}
	}
	verdict := rec.report(now).Verdict
	if verdict.Cause == LevelFull {
		return true // each further answer would wait in its queue
	}
	unfinished := watching && rec.awaitsFirstWatch() || verdict.Cause == ExemptFlood && verdict.Culprit == ""
	if left := d + rec.silence - elapsed; left > 0 || unfinished && left > -overtime {
		return false
	}
	// Rates need two readings of one apiserver, and without rates a slow webhook
	// looks like a healthy server.
	const patience = 8 // tries, which is enough to meet one of several apiservers twice
	return verdict.Cause != None ||
		slices.ContainsFunc(rec.readings, func(r reading) bool { return r.span > 0 }) ||
		rec.outcomes[metrics].tries+rec.outcomes[levelsDump].tries >= patience ||
		rec.unavailable(metrics) && rec.unavailable(levelsDump)
}

// failure returns an error, on one line, if there will be nothing to report.
// trying is how long the server has been tried.
func (rec *recording) failure(trying time.Duration) error {
	if !rec.unavailable(metrics) || !rec.unavailable(requestsDump) || !rec.empty() {
		return nil
	}
	if trying < giveUpAfter && (mayPass(rec.outcomes[metrics].err, trying) || mayPass(rec.outcomes[requestsDump].err, trying)) {
		return nil
	}
	src := metrics
	if statusOf(rec.outcomes[metrics].err) == http.StatusNotFound && statusOf(rec.outcomes[requestsDump].err) != http.StatusNotFound {
		src = requestsDump
	}
	err := rec.outcomes[src].err
	text := fmt.Sprintf("can't read %s from the server at %s: %v", src.path(), rec.address, err)
	switch {
	case statusOf(err) == http.StatusUnauthorized:
		text = fmt.Sprintf("the server at %s refused the credentials (401): log in again, or check the kubeconfig", rec.address)
	case statusOf(err) == http.StatusForbidden:
		text += `; "headway top --print role" prints the role that this needs`
	case trying >= giveUpAfter:
		text += "; gave up after " + english.Duration(trying.Round(time.Second))
	}
	return errors.New(mask.Text(text))
}

// mayPass reports whether err looks like a server in trouble, which is worth
// waiting for. A connection that fails at once is more often a wrong kubeconfig.
func mayPass(err error, trying time.Duration) bool {
	var none *noResponse
	return statusOf(err) >= http.StatusInternalServerError || errors.Is(err, errNoAnswer) || errors.As(err, &none) && trying >= longSilence
}
