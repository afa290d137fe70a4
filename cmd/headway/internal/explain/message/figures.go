package message

import (
	"regexp"
	"slices"
	"sync"
)

// A figure is a part of a throttle's message that names the limit or counts
// against it, and a sentence that repeats it.
type figure struct {
	pattern  *regexp.Regexp
	sentence string
}

// figures are compiled on first use: only the few lines in a report need them.
var figures = sync.OnceValue(func() []figure {
	say := func(pattern, sentence string) figure { return figure{regexp.MustCompile(pattern), sentence} }
	return []figure{
		// Azure Compute, Resource Manager and Storage.
		say(`operationGroup\W+([\w./-]+)`, "The limit is $1."),
		say(`allowedRequestCount\W+(\d+).*?measuredRequestCount\W+(\d+)`, "It counted $2 calls of $1 allowed."),
		say(`requests for action '([\w./-]+)'`, "The limit is on $1."),
		say(`Number of '?(read|write|delete)'? requests for (subscription|tenant)`, "The limit is on the $2's $1 requests."),
		say(`limit of '?(\d+)'? for time interval '?([\d:.]*\d)`, "It allows $1 calls in $2."),
		say(`operation type - ([\w:]*\w)`, "The limit is $1."),
		// AWS.
		say(`operation error ([\w ]{1,40}): (\w+)`, "The throttled call is $1 $2."),
		say(`when calling the (\w+) operation`, "The throttled call is $1."),
		// Google.
		say(`quota (?:metric |group )?'([^']{1,100})' and limit '([^']{1,100})'`, "The limit is '$2', on '$1'."),
		say(`of service '([\w.-]+)'`, "The service is $1."),
		say(`quota_limit_value\W+(\d+)`, "It allows $1."),
		// GitHub, registries and Let's Encrypt.
		say(`rate limit (?:already )?exceeded for (installation(?: ID)? \d+|user(?: ID)? \d+|[\d.]*\d)`, "The limit is that of $1."),
		say(`rate limit of (\d+) still exceeded`, "It allows $1 calls an hour."),
		say(`(secondary) rate limit`, "It is a $1 limit, on bursts and concurrent calls."),
		say(`(unauthenticated) pull rate limit`, "The limit is that for $1 pulls."),
		say(`allowed: (\d+)/(second|minute|hour)`, "It allows $1 calls per $2."),
		say(`too many (certificates|new orders|failed authorizations|new registrations) \((\d+)\).*? in the last (\w+)`, "It allows $2 $1 in $3."),
		say(`already issued for (?:this )?(exact set of \w+)`, "The limit is on certificates for one $1."),
		// The apiserver's EventRateLimit plugin.
		say(`limit reached on type (\w+) for key ([\w:.@/-]*\w)`, "The limit is of type $1, for $2."),
		say(`limit reached on type (Server)`, "The limit is of type $1, which all clients share."),
		// Anyone's.
		say(`(?i)\blimit(?::| of| is)? \(?(\d[\d.,]* ?[a-z]{1,12} ?(?:/|per )(?:s|sec|second|min|minute|hour|day))\b`, "It allows $1."),
		// When to come back.
		say(`rate reset in (\w+)`, "It resets in $1."),
		say(`(?i)(?:try again (?:after|in)|retry after|retried in|RetryAfter:) '?([1-9]\d*)'? ?s(?:econds)?\b`, "It asks for a wait of $1 s."),
		say(`(?i)retry after (\d{4}-\d\d-\d\d[T ][\d:]+(?:Z| UTC))`, "It asks for no retry before $1."),
	}
})

// Figures returns a sentence for each limit, count and delay that a throttled
// call's line states.
func Figures(s string) []string {
	var sentences []string
	for _, f := range figures() {
		if match := f.pattern.FindStringSubmatchIndex(s); match != nil {
			if sentence := string(f.pattern.ExpandString(nil, f.sentence, s, match)); !slices.Contains(sentences, sentence) {
				sentences = append(sentences, sentence)
			}
		}
	}
	return sentences
}
