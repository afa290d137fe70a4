// Package explain reads the logs of a Kubernetes client, or an apiserver's
// logs, metrics and flow-control dumps, and says who throttled whom.
//
// Lines come from package logs and become events in package message. A tally
// of bounded size keeps each kind of event by writer and time, in whatever
// order the lines came. The diagnosis turns the tally into findings and puts
// the first cause first. Package render prints the [Report].
package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/mask"
)

// ErrNothingRead means that the inputs held no line of text.
var ErrNothingRead = errors.New("read no log lines")

// maxWarnings bounds the files that a report lists as skipped or damaged.
const maxWarnings = 20

// Options say what to read.
type Options struct {
	// Paths are files and folders. "-", or no path, is Stdin.
	Paths []string
	Stdin io.Reader
	// Progress, if set, is called as bytes are read. total is 0 if unknown.
	Progress func(read, total int64)
}

// Run reads the inputs and diagnoses them. It fails if a named file can't be
// read at all; one found in a folder is skipped, with a warning in the report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	if len(opts.Paths) == 0 {
		opts.Paths = []string{logs.Stdin}
	}
	files, err := logs.List(opts.Paths)
	if err != nil {
		return nil, err
	}
	m := &meter{cancelled: ctx.Err, progress: opts.Progress, total: totalSize(files)}
	s := newScanner()
	var input Input
	for _, file := range files {
		name := displayName(file.Path)
		lines, err := s.readFile(file, opts.Stdin, m)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		switch {
		case err != nil && lines > 0:
			input.Incomplete = true
			input.warn(fmt.Sprintf("%s: read only up to a fault: %v", name, logs.Reason(err)))
		case err != nil && file.Found:
			input.Incomplete = input.Incomplete || !errors.Is(err, logs.ErrBinary)
			input.warn(fmt.Sprintf("%s: skipped: %v", name, logs.Reason(err)))
			continue
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, logs.Reason(err))
		case s.reader.EndsEarly():
			input.Incomplete = true
			input.warn(name + ": its JSON is cut off or damaged")
		}
		input.Files++
		input.Lines += lines
		input.CutLines += s.reader.Cut()
	}
	if input.Lines == 0 {
		return nil, nothingRead(opts.Paths, input)
	}
	input.Bytes, input.CutEvents = m.read, s.tally.cutEvents
	input.Incomplete = input.Incomplete || input.CutLines+input.CutEvents > 0
	return newReport(s.tally, s.finder, input), nil
}

func (s *scanner) readFile(file logs.File, stdin io.Reader, m *meter) (lines int, err error) {
	if file.Err != nil {
		return 0, file.Err
	}
	m.from = stdin
	if file.Path != logs.Stdin {
		f, err := os.Open(file.Path)
		if err != nil {
			return 0, err
		}
		defer func() { _ = f.Close() }()
		m.from = f
	}
	return s.scan(displayName(file.Path), m)
}

func (in *Input) warn(warning string) {
	if len(in.Warnings) < maxWarnings {
		in.Warnings = append(in.Warnings, warning)
	} else {
		in.MoreWarnings++
	}
}

func nothingRead(paths []string, input Input) error {
	if len(input.Warnings) > 0 {
		return fmt.Errorf("%w: %s", ErrNothingRead, input.Warnings[0])
	}
	if len(paths) > 1 {
		return fmt.Errorf("%w: all %d inputs are empty", ErrNothingRead, len(paths))
	}
	return fmt.Errorf("%w: %s is empty", ErrNothingRead, displayName(paths[0]))
}

func displayName(path string) string {
	if path == logs.Stdin {
		return "stdin"
	}
	return mask.Printable(path)
}

// writerOf names the process behind a file: its rotations are the same one.
func writerOf(file string) string {
	if i := strings.LastIndex(file, ".log"); i > 0 && !strings.ContainsAny(file[i:], `/\`) {
		return file[:i]
	}
	return file
}

func totalSize(files []logs.File) (total int64) {
	for _, file := range files {
		if file.Path == logs.Stdin {
			return 0
		}
		total += file.Size
	}
	return total
}

// A meter counts the bytes read, before decompression, and stops on request.
type meter struct {
	from        io.Reader
	cancelled   func() error
	progress    func(read, total int64)
	read, total int64
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.cancelled(); err != nil {
		return 0, err
	}
	// A piece that fits the processor's cache is still there when it is searched.
	const piece = 128 << 10
	n, err := m.from.Read(p[:min(len(p), piece)])
	m.read += int64(n)
	if m.progress != nil {
		m.progress(m.read, m.total)
	}
	return n, err
}
