package message

import (
	"regexp"
	"strings"
	"sync"
)

// The reasons other than a rate for which a service answers 429.
const (
	AzureLock   = "a locked Azure resource"
	Locked      = "another operation on the same resource"
	DiskFull    = "a full disk"
	NoMemory    = "a lack of memory"
	NoCredit    = "the account's credit or plan"
	TooLarge    = "the size of one request"
	TooMuch     = "a limit on how much the account may have"
	Blocked     = "a suspended account"
	Unavailable = "a service that is closed for now"
	Standby     = "a health check's answer"
	Webhook     = "an admission webhook's refusal"
)

type reason struct {
	name string
	// Every match has one of the hints, which are far quicker to rule out.
	hints   []string
	pattern *regexp.Regexp
}

// reasons are matched against text in lower case. The first that matches wins.
var reasons = sync.OnceValue(func() []reason {
	is := func(name, hints, pattern string) reason {
		return reason{name, strings.Fields(hints), regexp.MustCompile(pattern)}
	}
	return []reason{
		is(DiskFull, "disk space storage flood read-only", `disk (usage|space|quota|is full|full|watermark)|no space left|out of (disk|space|storage)|`+
			`(insufficient|not enough) (disk|space|storage)|flood.stage|read-only-allow-delete|storage (is full|full|quota|limit)`),
		is(NoMemory, "memory circuit large heap", `data too large|circuit_?breaking_?exception|out of memory|(insufficient|not enough) memory|memory (limit|usage|pressure)|heap (usage|space)`),
		is(NoCredit, "quota credit balance funds billing spend payment budget trial subscription",
			`exceeded your current quota|insufficient[ _](quota|balance|credits?|funds)|(no|out of|not enough|used all( of)?( your| its)?)( more| remaining| available| api)? (credits?|funds)|`+
				`(credits?|balance) (\w+ ){0,3}(too low|depleted|exhausted|used up|insufficient|run out|expired)|billing[ _](hard[ _]limit|not[ _]active|is not enabled)|`+
				`spend(ing)? (limit|cap)|payment (is )?(required|overdue)|budget (has been |is )?exceeded|exceeded (\w+ )?budget|(trial|subscription) (has )?(expired|ended)`),
		is(Blocked, "account", `account (\w+ ){0,2}(suspended|deactivated|disabled|banned|not active)`),
		is(TooLarge, "large big long size", `(request|payload|message|body|entity|batch|file|document|prompt|query) (is )?too (large|big|long)|larger than max|`+
			`size (\w+ ){0,2}(exceeds|exceeded)|exceeds (\w+ ){0,3}size`),
		is(TooMuch, "series stream maximum pu cores",
			`quota.{0,80}([cgt]pus?|cores)\b|([cgt]pus?|cores) quota|series limit|max.series|(active )?streams? limit|maximum (number of )?active (streams|series)|maximum (allowed )?number of (\w+ )?(projects|indexes|documents|users|objects|instances|keys|records)`),
		is(Locked, "lock progress", `(resource|file|object|state|index|it) is (\w+ )?locked|(another|conflicting) (\w+ )?(operation|update|deployment|request) (\w+ ){0,4}in progress`),
		is(Unavailable, "maintenance read", `(under|in|for|scheduled|undergoing) maintenance|maintenance mode|read.only mode`),
		is(Standby, "health probe", `sys/health|probe failed with statuscode: 429`),
	}
})

// otherReason returns the reason that a line gives for its 429, if that is no
// rate limit, and the position of its words.
func otherReason(text string) (name string, at []int) {
	lower := string(appendLower(nil, []byte(text)))
	for _, r := range reasons() {
		if !containsAny(lower, r.hints...) {
			continue
		}
		at := r.pattern.FindStringIndex(lower)
		// Google words its limits for a minute or a day as OpenAI does an empty account.
		if at == nil || r.name == NoCredit && strings.HasSuffix(lower[:at[1]], "current quota") &&
			containsAny(lower, "google", "gemini", "resource_exhausted", "resourceexhausted", "perminute", "per minute") {
			continue
		}
		return r.name, at
	}
	return "", nil
}

// Reason returns the words in which a line gives another reason for a 429 than
// a rate limit, or "".
func Reason(text string) string {
	const reach, ends = 160, `"'{}[];`
	name, at := otherReason(text)
	if _, denial, ok := strings.Cut(text, "denied the request"); ok && name == "" {
		text, at = strings.TrimLeft(denial, ": "), []int{0, 0}
	} else if name == "" {
		return ""
	}
	before, rest := text[max(at[0]-reach, 0):at[0]], text[at[1]:min(at[1]+reach, len(text))]
	before = before[strings.LastIndexAny(before, ends+":/")+1:]
	if end := strings.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	rest, _, _ = strings.Cut(rest, ". ")
	return strings.ToValidUTF8(strings.Trim(before+text[at[0]:at[1]]+rest, " ,.:"), "")
}

// remark matches what follows a 429 or its name, directly or in a field of the answer.
var remark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:\b429\b\)?(?: too many requests(?: \(429\))?)?(?::| -) |\b429\b.*?\b(?:message|reason|detail|description)["']?(?:: ?|=>?)["'])` +
		`([a-z][^"'{}<>\[\]]{10,200})`)
})

// Remark returns the words that come with a 429 whose reason isn't known, or "".
func Remark(text string) string {
	for _, match := range remark().FindAllStringSubmatch(text, 4) {
		if words := strings.Trim(match[1], " .,:"); strings.Count(words, " ") >= 2 && !strings.Contains(strings.ToLower(words), "too many requests") {
			return words
		}
	}
	return ""
}
