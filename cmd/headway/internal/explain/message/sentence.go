package message

import (
	"slices"
	"strings"
)

// A word is a run of letters or digits, in lower case. An identifier such as
// RateLimitExceeded or rate_limit_exceeded is several words.
type word struct {
	text string
	// start is its position in the line.
	start int
	// clause changes at punctuation that ends a statement, a key or a value.
	clause int
	// joint is what joins it to the previous word of its identifier: one of
	// "_-./", camelCase, or 0 for the first word.
	joint byte
}

const camelCase = 'A'

// A sentence is a line split into words, without its URLs.
type sentence struct {
	text  string
	words []word
	// has429 and hasError are facts about the whole line, which [sentence.claim] finds once.
	has429, hasError bool
}

// A span is the words from first to last, both included.
type span struct{ first, last int }

// split appends the words of text to buffer.
func split(text string, buffer []word) sentence {
	s := sentence{text: text, words: buffer}
	lower, clause := string(appendLower(nil, []byte(text))), 0
	var joint byte
	for i := 0; i < len(text); {
		c := text[i]
		switch {
		case isWord(c) && c != '_':
			end := wordEnd(text, i)
			s.words = append(s.words, word{lower[i:end], i, clause, joint})
			i, joint = end, camelCase
			continue
		case strings.HasPrefix(text[i:], "://"):
			i, clause = i+tokenEnd(text[i:])-1, clause+1
		case joint == camelCase && i+1 < len(text) && joins(c, text[i+1]):
			i, joint = i+1, c
			continue
		case c == '=' && joint == camelCase:
			// A key is a clause of its own, though only a space comes before it.
			key := s.identifier(len(s.words) - 1)
			for w := key.first; w <= key.last; w++ {
				s.words[w].clause = clause + 1
			}
			clause += 2
		case strings.IndexByte(":;,.!?{}[]=|\t", c) >= 0:
			clause++
		}
		i, joint = i+1, 0
	}
	return s
}

// wordEnd also ends a word where the case changes, as in "tooMany" and "APIError".
func wordEnd(text string, start int) int {
	end := start + 1
	for ; end < len(text); end++ {
		c, previous := text[end], text[end-1]
		startsWord := isUpper(c) && (!isUpper(previous) || end+1 < len(text) && isLower(text[end+1]))
		if !isWord(c) || c == '_' || startsWord {
			break
		}
	}
	return end
}

// joins reports whether c, between a word and next, is part of an identifier.
// A dot before a capital ends a sentence, or a class's package.
func joins(c, next byte) bool {
	return isWord(next) && (c == '_' || c == '-' || c == '/' || c == '.' && !isUpper(next))
}

// at returns the word at i, or "".
func (s *sentence) at(i int) string {
	if i < 0 || i >= len(s.words) {
		return ""
	}
	return s.words[i].text
}

// beside returns the word that is offset places from i, or "" if it is in another clause.
func (s *sentence) beside(i, offset int) string {
	if s.at(i+offset) == "" || s.words[i+offset].clause != s.words[i].clause {
		return ""
	}
	return s.at(i + offset)
}

// nearby returns the place of the nearest word of the clause that is among
// choices, and at most reach words from p, or -1.
func (s *sentence) nearby(p span, reach int, choices ...string) int {
	for distance := 1; distance <= reach; distance++ {
		if slices.Contains(choices, s.beside(p.last, distance)) {
			return p.last + distance
		}
		if slices.Contains(choices, s.beside(p.first, -distance)) {
			return p.first - distance
		}
	}
	return -1
}

// has reports whether any word of the line is among choices.
func (s *sentence) has(choices ...string) bool {
	return slices.ContainsFunc(s.words, func(w word) bool { return slices.Contains(choices, w.text) })
}

// identifier returns the identifier that the word at i is part of.
func (s *sentence) identifier(i int) span {
	const longest = 24 // words on each side, which keeps a line of base64 cheap
	p := span{i, i}
	for p.first > max(i-longest, 0) && s.words[p.first].joint != 0 {
		p.first--
	}
	for p.last+1 < min(i+longest, len(s.words)) && s.words[p.last+1].joint != 0 {
		p.last++
	}
	return p
}

// rest returns the line after the word at i.
func (s *sentence) rest(i int) string { return s.text[s.words[i].start+len(s.words[i].text):] }

// covering returns the words that the bytes from start to end overlap.
func (s *sentence) covering(start, end int) (span, bool) {
	first := slices.IndexFunc(s.words, func(w word) bool { return w.start+len(w.text) > start })
	last := first
	for last >= 0 && last+1 < len(s.words) && s.words[last+1].start < end {
		last++
	}
	return span{first, last}, first >= 0 && s.words[first].start < end
}

func oneOf(word string, choices ...string) bool { return slices.Contains(choices, word) }

func isNumber(word string) bool { return word != "" && isDigit(word[0]) }
