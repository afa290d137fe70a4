package flowcontrol

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Request is a row of dump_requests. A column that the dump lacks leaves its
// field zero. The fields from User on need ?includeRequestDetails=1.
type Request struct {
	Level, Schema string
	// Flow is the user or the namespace, as the FlowSchema chooses. It is empty
	// in a level with one queue.
	Flow string
	// Waiting is false once the request is executing.
	Waiting bool
	// Seats is the most seats that the request takes at any stage, at least 1.
	Seats            int
	Arrived, Started time.Time

	User, Verb, Path                                   string
	Namespace, Name, APIVersion, Resource, Subresource string
}

// IsLease reports whether r reads or writes one Lease, as leader election and
// a Node's heartbeat do.
func (r Request) IsLease() bool {
	return r.Resource == "leases" &&
		(r.APIVersion == "" || strings.HasPrefix(r.APIVersion, "coordination.k8s.io/")) &&
		slices.Contains([]string{"get", "create", "update", "patch"}, r.Verb)
}

// A Level is a row of dump_priority_levels.
type Level struct {
	Name string
	// Waiting and Executing count requests at the time of the dump.
	Waiting, Executing int
	// These count requests since the level was created or the server started.
	// Rejected includes those that timed out or were cancelled in the queue.
	Dispatched, Rejected, TimedOut, Cancelled int
}

// A Kind is which dump a header belongs to.
type Kind int

// The dumps.
const (
	RequestsDump Kind = iota + 1
	LevelsDump
	QueuesDump
)

// A Header is the first line of a dump. It finds each column by its name, since
// releases of Kubernetes add columns.
type Header struct {
	Kind    Kind
	columns map[string]int
	// starts holds the offset of each column, in runes.
	starts []int
}

const levelColumn = "PriorityLevelName"

// ParseHeader reports whether line is the header of a dump.
func ParseHeader(line string) (Header, bool) {
	if !strings.Contains(line, levelColumn) {
		return Header{}, false
	}
	h, offset := Header{columns: map[string]int{}}, 0
	for i, cell := range strings.Split(trimRow(strings.TrimPrefix(line, "\ufeff")), ",") {
		name := strings.TrimSpace(cell)
		h.columns[name] = i
		h.starts = append(h.starts, offset+len(cell)-len(strings.TrimLeft(cell, " ")))
		offset += len([]rune(cell)) + 1
	}
	switch {
	case !h.Has(levelColumn):
	case h.Has("FlowSchemaName"), h.Has("ArriveTime"), h.Has("UserName"):
		h.Kind = RequestsDump
	case h.Has("PendingRequests"):
		h.Kind = QueuesDump
	case h.Has("WaitingRequests"), h.Has("ExecutingRequests"), h.Has("RejectedRequests"):
		h.Kind = LevelsDump
	}
	return h, h.Kind != 0
}

// Has reports whether the dump has a column, such as "UserName".
func (h Header) Has(column string) bool {
	_, ok := h.columns[column]
	return ok
}

// ErrPlaceholder is the error for the row of "<none>" that older servers print
// for the exempt level. Such a row means nothing, and is no fault.
var ErrPlaceholder = errors.New("the row is a placeholder")

// Request reads a row of a [RequestsDump].
func (h Header) Request(line string) (Request, error) {
	row := h.split(line)
	r := Request{
		Level: row.text(levelColumn), Schema: row.text("FlowSchemaName"),
		// The server misspells this column.
		Flow:    row.text("FlowDistingsher") + row.text("FlowDistinguisher"),
		Seats:   max(row.number("InitialSeats"), row.number("FinalSeats"), 1),
		Arrived: row.time("ArriveTime"), Started: row.time("StartTime"),
		User: row.text("UserName"), Verb: row.text("Verb"), Path: row.text("APIPath"),
		Namespace: row.text("Namespace"), Name: row.text("Name"), APIVersion: row.text("APIVersion"),
		Resource: row.text("Resource"), Subresource: row.text("SubResource"),
	}
	// An executing request has a start time and the index -1. Servers that have
	// no column for the start time list only waiting requests.
	r.Waiting = row.number("RequestIndexInQueue") >= 0 && r.Started.IsZero()
	return r, row.err
}

// Level reads a row of a [LevelsDump].
func (h Header) Level(line string) (Level, error) {
	row := h.split(line)
	l := Level{
		Name:    row.text(levelColumn),
		Waiting: row.number("WaitingRequests"), Executing: row.number("ExecutingRequests"),
		Dispatched: row.number("DispatchedRequests"), Rejected: row.number("RejectedRequests"),
		TimedOut: row.number("TimedoutRequests"), Cancelled: row.number("CancelledRequests"),
	}
	return l, row.err
}

// A Dump is a whole answer of the server. Its header's Kind says which list is filled.
type Dump struct {
	Header
	Requests []Request
	Levels   []Level
	// Skipped counts the rows that didn't fit the header. The server escapes
	// nothing, so a line break in one request's path breaks that row.
	Skipped int
}

// ParseDump reads a dump. It fails only if the first line is not a header.
func ParseDump(text string) (*Dump, error) {
	first, rows, _ := strings.Cut(strings.TrimLeft(text, "\r\n"), "\n")
	header, ok := ParseHeader(first)
	if !ok {
		return nil, fmt.Errorf("not a priority and fairness dump: it starts with %.40q", first)
	}
	d := &Dump{Header: header}
	for line := range strings.Lines(rows) {
		var err error
		switch {
		case strings.TrimSpace(line) == "":
		case d.Kind == RequestsDump:
			var r Request
			if r, err = header.Request(line); err == nil {
				d.Requests = append(d.Requests, r)
			}
		case d.Kind == LevelsDump:
			var l Level
			if l, err = header.Level(line); err == nil {
				d.Levels = append(d.Levels, l)
			}
		}
		if err != nil && !errors.Is(err, ErrPlaceholder) {
			d.Skipped++
		}
	}
	return d, nil
}

// A row is the cells of a line. It keeps the first error in reading them.
type row struct {
	columns map[string]int
	cells   []string
	err     error
}

func trimRow(line string) string { return strings.TrimRight(line, " \t\r\n") }

func (h Header) split(line string) *row {
	line = trimRow(line)
	cells := strings.Split(line, ",")
	if len(cells) > len(h.starts) {
		// A name holds a comma, as in "CN=ci,O=shop". The server aligns its
		// columns, so the header's offsets tell that comma from the others.
		cells = h.splitAligned([]rune(line))
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	switch {
	case len(cells) > 1 && cells[1] == "<none>":
		return &row{err: ErrPlaceholder}
	case len(cells) != len(h.starts):
		return &row{err: fmt.Errorf("the row doesn't have the header's %d columns", len(h.starts))}
	}
	return &row{columns: h.columns, cells: cells}
}

// splitAligned returns nil unless a comma ends each cell before the next offset.
func (h Header) splitAligned(line []rune) []string {
	cells := make([]string, len(h.starts))
	for i, start := range h.starts {
		last, end := i == len(h.starts)-1, len(line)
		if !last {
			end = min(end, h.starts[i+1])
		}
		cell, closed := strings.CutSuffix(trimRow(string(line[min(start, end):end])), ",")
		if !closed && !last {
			return nil
		}
		cells[i] = cell
	}
	return cells
}

func (r *row) text(column string) string {
	if i, ok := r.columns[column]; ok {
		// A caller that keeps a name must not keep the whole dump alive.
		return strings.Clone(r.cells[i])
	}
	return ""
}

func (r *row) number(column string) int {
	return parseCell(r, column, strconv.Atoi)
}

func (r *row) time(column string) time.Time {
	return parseCell(r, column, func(s string) (time.Time, error) { return time.Parse(time.RFC3339Nano, s) })
}

func parseCell[T int | time.Time](r *row, column string, parse func(string) (T, error)) (value T) {
	i, ok := r.columns[column]
	if !ok || r.err != nil {
		return value
	}
	value, err := parse(r.cells[i])
	if err != nil {
		r.err = fmt.Errorf("the column %s holds %.40q", column, r.cells[i])
	}
	return value
}
