package logs

import (
	"bytes"
	"slices"
)

const (
	// maxOpen bounds the memory of lines that are never finished.
	maxOpen = 16

	dockerPrefix = `{"log":"`
	dockerStream = `","stream":"`
)

// A joiner puts together lines that arrive in pieces: those that CRI or Docker
// split, where two streams may interleave, and audit events in indented JSON or YAML.
type joiner struct {
	open []partial
	// newlines is set once a Docker record has ended in a newline. Shippers
	// use the same keys and strip it, so until then a record without one is a
	// piece only if the next has the same time.
	newlines bool
	// indent is that of the fields of the open audit event, or 0.
	indent int
	// yaml is set inside an entry that gcloud printed.
	yaml bool
	// padding counts the spaces after the last whole CRI line. A paste that
	// padded it has padded the pieces too, in the middle of a word.
	padding int
	cut     int
}

type partial struct {
	stream string
	line   Line
	// tail is the rest of the first piece's envelope.
	tail string
	cut  bool
}

func newPartial(line Line, p piece) partial {
	tail := string(line.Text[p.to:])
	line.Text = bytes.Clone(line.Text[:p.to])
	return partial{stream: string(p.stream), line: line, tail: tail}
}

// unfinished returns the line as far as it got.
func (o *partial) unfinished() Line {
	text := append(o.line.Text, o.tail...)
	o.line.Text = text[:min(len(text), MaxLine)]
	return o.line
}

// A piece is a physical line: text[from:to] is its share of the logical one.
type piece struct {
	stream   []byte
	from, to int
	last     bool
	// doubtful is set for what may be a whole line.
	doubtful bool
	// spaced is set if the line break stood between two words.
	spaced bool
}

// add returns a line if the given one is whole, or finishes one.
func (j *joiner) add(line Line) (Line, bool) {
	p, ok := j.split(line.Text)
	if !ok || p.last && len(j.open) == 0 {
		return line, true
	}
	i := slices.IndexFunc(j.open, func(o partial) bool { return o.stream == string(p.stream) })
	if i < 0 {
		if p.last || len(j.open) == maxOpen {
			return line, true
		}
		j.open = append(j.open, newPartial(line, p))
		return Line{}, false
	}
	o := &j.open[i]
	if p.doubtful && o.tail != string(line.Text[p.to:]) {
		whole := o.unfinished()
		*o = newPartial(line, p)
		return whole, true
	}
	more := line.Text[p.from:p.to]
	if p.last {
		more = line.Text[p.from:]
	}
	if p.spaced && len(o.line.Text) < MaxLine {
		o.line.Text = append(o.line.Text, ' ')
	}
	if room := MaxLine - len(o.line.Text); len(more) > room {
		more = more[:room]
		if !o.cut {
			o.cut = true
			j.cut++
		}
	}
	o.line.Text = append(o.line.Text, more...)
	if !p.last {
		return Line{}, false
	}
	line = o.line
	j.open = slices.Delete(j.open, i, i+1)
	return line, true
}

// flush returns, one at a time, the lines whose last piece never came.
func (j *joiner) flush() (Line, bool) {
	if len(j.open) == 0 {
		return Line{}, false
	}
	line := j.open[0].unfinished()
	j.open = j.open[1:]
	return line, true
}

func (j *joiner) split(text []byte) (piece, bool) {
	margin := 0
	for margin < len(text)-1 && (text[margin] == ' ' || text[margin] == '\t' || text[margin] == '>') {
		margin++
	}
	var p piece
	var ok bool
	switch text = text[margin:]; {
	case j.yaml || text[0] == 'i' && bytes.HasPrefix(text, []byte("insertId: ")):
		// Its keys are sorted, and the last of them is the timestamp.
		j.yaml = !bytes.HasPrefix(text, []byte("timestamp: ")) && !bytes.HasPrefix(text, []byte("---"))
		p, ok = piece{to: len(text), last: !j.yaml, spaced: true}, true
	case text[0] == '"' || j.indent > 0:
		p, ok = j.splitAudit(text, margin)
	case text[0] == '{':
		p, ok = j.splitDocker(text)
	default:
		if p, ok = splitCRI(text); ok {
			spaces := len(text) - max(len(bytes.TrimRight(text, " \t")), p.from)
			if p.last {
				j.padding = spaces
			} else {
				p.to -= min(spaces, j.padding)
			}
		}
	}
	p.from += margin
	p.to += margin
	return p, ok
}

// splitCRI parses "[pod/name/container] 2025-08-04T09:15:30.0086Z stderr P text",
// where the part in brackets is optional.
func splitCRI(text []byte) (piece, bool) {
	const date, tag = len("2006-01-02T15:04:05"), len(" stderr P")
	prefix := 0
	if text[0] == '[' {
		prefix = bytes.IndexByte(text, ' ') + 1
	}
	rest := text[prefix:]
	if len(rest) < date+tag || rest[4] != '-' || rest[10] != 'T' {
		return piece{}, false
	}
	end := bytes.IndexByte(rest, ' ')
	if end < 0 || len(rest) < end+tag || string(rest[end:end+4]) != " std" || rest[end+tag-2] != ' ' {
		return piece{}, false
	}
	flag, stream := rest[end+tag-1], rest[end+1:end+tag-2]
	if prefix > 0 {
		stream = slices.Concat(text[:prefix], stream)
	}
	from := min(prefix+end+tag+1, len(text))
	return piece{stream: stream, from: from, to: len(text), last: flag == 'F'}, flag == 'F' || flag == 'P'
}

func (j *joiner) splitDocker(text []byte) (piece, bool) {
	if !bytes.HasPrefix(text, []byte(dockerPrefix)) {
		return piece{}, false
	}
	to := bytes.LastIndex(text, []byte(dockerStream))
	if to < len(dockerPrefix) {
		return piece{}, false
	}
	ended := bytes.HasSuffix(text[:to], []byte(`\n`))
	j.newlines = j.newlines || ended
	stream := text[to+len(dockerStream):]
	return piece{
		stream:   stream[:min(len(stream), len("stderr"))],
		from:     len(dockerPrefix),
		to:       to,
		last:     ended || !j.newlines && bytes.Contains(stream, []byte(`"kubernetes"`)),
		doubtful: !j.newlines,
	}, true
}

// splitAudit joins an audit event that jq or gcloud has spread over many lines.
func (j *joiner) splitAudit(field []byte, indent int) (piece, bool) {
	if j.indent == 0 {
		isID := (bytes.HasPrefix(field, []byte(`"auditID": "`)) || bytes.HasPrefix(field, []byte(`"insertId": "`))) && bytes.HasSuffix(field, []byte(`",`))
		if indent == 0 || !isID && !bytes.HasPrefix(field, []byte(`"protoPayload": {`)) {
			return piece{}, false
		}
		j.indent = indent
	}
	last := indent < j.indent
	if last {
		j.indent = 0
	}
	return piece{to: len(field), last: last}, true
}
