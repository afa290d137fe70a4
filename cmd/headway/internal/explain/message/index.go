package message

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// commonness ranks the letters a to z by how often logs have them, 9 being the most.
const commonness = "93669444811666861899643230"

// index is [strings.Index], but jumps to the rarest byte of phrase rather than to
// its first. That is several times faster for a word that starts with a common
// letter. phrase must not be empty.
func index(s, phrase string) int {
	rarest, least := 0, byte(0xff)
	for i := range len(phrase) {
		rank := byte('9') // digits, spaces and punctuation are everywhere
		switch c := phrase[i]; {
		case 'A' <= c && c <= 'Z', c == '(', c == '_', c == '*':
			rank = '1'
		case 'a' <= c && c <= 'z':
			rank = commonness[c-'a']
		case c == '/':
			rank = '7'
		}
		if rank < least {
			if rarest, least = i, rank; rank <= '1' {
				break
			}
		}
	}
	for at, last := 0, len(s)-len(phrase); at <= last; at++ {
		i := strings.IndexByte(s[at+rarest:last+rarest+1], phrase[rarest])
		if i < 0 {
			break
		}
		if at += i; s[at] == phrase[0] && s[at:at+len(phrase)] == phrase {
			return at
		}
	}
	return -1
}

func contains(s, phrase string) bool { return index(s, phrase) >= 0 }

// index429 returns the position of the first "429" in b, or -1. Logs are full of
// digits, so it compares eight positions at a time rather than jumping to each 4.
func index429(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	at := 0
	for ; at+10 <= len(b); at += 8 {
		w := b[at : at+10]
		// A byte of differences is zero where all three digits match.
		differences := (binary.LittleEndian.Uint64(w) ^ '4'*ones) | (binary.LittleEndian.Uint64(w[1:]) ^ '2'*ones) | (binary.LittleEndian.Uint64(w[2:]) ^ '9'*ones)
		if zeros := (differences - ones) &^ differences & highs; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	for ; at+3 <= len(b); at++ {
		if string(b[at:at+3]) == "429" {
			return at
		}
	}
	return -1
}
