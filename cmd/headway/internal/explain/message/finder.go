package message

import (
	"bytes"
	"encoding/binary"
)

// The search looks at gram bytes in every stride. A phrase of minPhrase bytes
// holds such a sample wherever it starts, so most of a line is never compared
// with anything. That is several times faster than an automaton, which has to
// step through each byte.
const (
	gram      = 6
	stride    = 4
	minPhrase = gram + stride - 1
	// filterBits sizes a filter of 16 KiB, which stays in the processor's fastest cache.
	filterBits = 17
	slotBits   = 14
	// fold sets the bit that tells the cases of a letter apart.
	fold = 0x20
)

// A Finder finds the known phrases in a line.
type Finder struct {
	// filter has a bit for the hash of each sample.
	filter [1 << filterBits / 64]uint64
	// slots maps the top of a sample's hash to its index in samples, or 0.
	slots   [1 << slotBits]uint16
	samples [][]sample
	hints   []wording
}

// A sample is the gram at offset in a phrase.
type sample struct {
	phrase []byte
	offset int
	row    *wording
	// rank is the row's place in the table.
	rank int
}

// NewFinder returns a Finder, which is safe for concurrent use.
func NewFinder() *Finder {
	f := &Finder{samples: make([][]sample, 1)}
	for rank, row := range wordings() {
		if row.mark&hints != 0 {
			f.hints = append(f.hints, row)
			continue
		}
		for _, text := range row.phrases {
			phrase := []byte(text)
			for i := range phrase {
				phrase[i] |= fold
			}
			for offset := range stride {
				h := hash(load(phrase[offset:]))
				f.filter[h/64] |= 1 << (h % 64)
				slot := &f.slots[h>>(filterBits-slotBits)]
				if *slot == 0 {
					*slot = uint16(len(f.samples))
					f.samples = append(f.samples, nil)
				}
				f.samples[*slot] = append(f.samples[*slot], sample{phrase, offset, &row, rank})
			}
		}
	}
	return f
}

// Find returns the phrases in line, and where the first relevant one starts.
func (f *Finder) Find(line []byte) (marks Marks, first int) {
	limitRank := 0
	for at := f.next(line, 0); at >= 0; at = f.next(line, at+stride) {
		samples := f.samples[f.slots[hash(load(line[at:]))>>(filterBits-slotBits)]]
		for i := range samples {
			s := &samples[i]
			if start := at - s.offset; start >= 0 && hasFolded(line[start:], s.phrase) {
				if !marks.Relevant() {
					first = start
				}
				marks.set |= s.row.mark
				if s.row.owner != "" && (marks.limit == nil || s.rank < limitRank) {
					marks.limit, limitRank = s.row, s.rank
				}
			}
		}
	}
	if at := findStatus429(line); at >= 0 {
		if !marks.Relevant() {
			first = at
		}
		marks.set |= mark429
	}
	return marks, first
}

// next returns the position of the next sample that may be part of a phrase, or -1.
func (f *Finder) next(line []byte, at int) int {
	for ; at+8 <= len(line); at += stride {
		if f.mayBeSample(binary.LittleEndian.Uint64(line[at : at+8])) {
			return at
		}
	}
	if at+gram <= len(line) && f.mayBeSample(load(line[at:])) {
		return at
	}
	return -1
}

func (f *Finder) mayBeSample(word uint64) bool {
	h := hash(word)
	return f.filter[h/64]>>(h%64)&1 != 0
}

// load returns the first bytes of b, which has at least gram of them.
func load(b []byte) uint64 {
	return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint16(b[4:]))<<32
}

func hash(word uint64) uint64 {
	const folds, golden = fold * 0x0101010101010101, 0x9e3779b97f4a7c15
	return (word | folds) << (64 - 8*gram) * golden >> (64 - filterBits)
}

func hasFolded(text, phrase []byte) bool {
	if len(text) < len(phrase) {
		return false
	}
	// Phrases share their beginnings with common words, so start at the end.
	for i := len(phrase) - 1; i >= 0; i-- {
		if text[i]|fold != phrase[i] {
			return false
		}
	}
	return true
}

// findStatus429 finds a 429 that is a status code, rather than part of a name,
// a number, a count or a source position. It returns -1 if there is none.
func findStatus429(line []byte) int {
	for at := 0; ; {
		i := index429(line[at:])
		if i < 0 {
			return -1
		}
		start := at + i
		at = start + len("429")
		if at < len(line) && (isWord(line[at]) || line[at] == '-' || line[at] == '.' && at+1 < len(line) && isWord(line[at+1])) {
			continue
		}
		end := start
		for end > 0 && bytes.IndexByte([]byte(` :="'\(`), line[end-1]) >= 0 {
			end--
		}
		afterURL := bytes.HasSuffix(line[:start], []byte(": ")) && bytes.Contains(line[bytes.LastIndexByte(line[:end], ' ')+1:end], []byte("://"))
		if afterURL || end < start && namesStatus(line[:end]) {
			return start
		}
	}
}

func namesStatus(before []byte) bool {
	// The apiserver's old access log puts the status after the latency: "(1.2ms) 429".
	if bytes.HasSuffix(before, []byte("s)")) {
		return bytes.Contains(before, []byte(": ("))
	}
	for _, word := range [...]string{"status", "code", "resp", "response", "returned", "error", "exception", "http", "http/1.1", "http/2", "http/2.0"} {
		if n := len(before) - len(word); n >= 0 && hasFolded(before[n:], []byte(word)) {
			return true
		}
	}
	return false
}

func isWord(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c|fold && c|fold <= 'z' || c == '_'
}
