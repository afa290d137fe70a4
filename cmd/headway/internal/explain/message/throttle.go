package message

import "strings"

// throttle recognises a call that anyone but the apiserver throttled. The
// line's meaning decides that. A known sender only picks the cause and the advice.
func (l *line) throttle() Event {
	if !l.has(markCloud|markService|markTooMany|mark429|markLimitWord|markNoCredit) || l.limit == nil && l.has(markServerReason|markBudget|markSummary) {
		return Event{}
	}
	verb, url := findRequest(l.text)
	if l.limit == nil && (parseTarget(url).isKubernetes(url) || l.mentions(hintKubeClient)) {
		return Event{}
	}
	claimed := l.claim()
	if claimed == claimsNothing {
		return Event{}
	}
	if reason := l.otherReason(claimed); reason != "" {
		return Event{Kind: Foreign429, Detail: reason, Open: true}
	}
	e := throttledBy(l.sender())
	switch e.Detail {
	case "":
		return l.unlistedThrottle(claimed, verb)
	case AWS, AWSRetries:
		e.Operation, e.Open = AWSOperation(l.text), false
	case Azure:
		if group := field(l.text, "operationGroup"); group != "" {
			e.Operation = Operation{Verb: Azure, Resource: group}
		}
	}
	return e
}

// throttledBy is open, since the next lines may hold the counts, or another reason.
func throttledBy(sender string) Event {
	switch sender {
	case AWS, AWSRetries, Azure, AzureOwn, Google, OtherCloud:
		return Event{Kind: CloudThrottled, Detail: sender, Open: true}
	}
	return Event{Kind: APIThrottled, Detail: sender, Open: true}
}

// WithSender gives a throttle whose text names no sender the one that the lines
// before it name, such as the frames of a traceback.
func (f *Finder) WithSender(e Event, text, before string) Event {
	l := line{text: before, finder: f}
	switch row := l.hint(hintKubeClient | hintCloud | hintService); {
	case row == nil || row.owner == OtherService || Host(text) != "":
		return e
	case row.mark != hintKubeClient:
		return throttledBy(row.owner)
	case e.Kind == Unexplained429:
		return Event{Kind: RejectedUnnamed, Detail: Overload, Open: true}
	}
	return e
}

// sender returns whose limit the line speaks of, or "" if it isn't in the table.
func (l *line) sender() string {
	if l.limit != nil {
		if l.limit.owner == AWS && containsAny(l.text, "Microsoft.", "com.microsoft.", "com.azure.") {
			return Azure // some of its exceptions have the same names
		}
		return l.limit.owner
	}
	row := l.hint(hintCloud | hintService)
	if row == nil && Host(l.text) == "" {
		if l.hasBareClass("TooManyRequestsException") {
			return AWS
		}
		row = l.hint(hintName)
	}
	if row == nil {
		return ""
	}
	return row.owner
}

// claim returns what the line says of a throttled call.
func (l *line) claim() claim {
	if strings.HasPrefix(l.text, "at ") || strings.HasPrefix(l.text, `File "`) { // a frame of a stack trace
		return claimsNothing
	}
	// Words are compared with each other, so of a huge line only the part around the first phrase is read.
	const reach = 4096
	text := l.text
	if len(text) > 2*reach {
		_, at := l.finder.Find([]byte(text))
		text = text[max(at-reach, 0):min(at+reach, len(text))]
	}
	s := split(text, l.finder.words[:0])
	l.finder.words = s.words
	if l.limit == nil {
		if l.has(markNoCredit) {
			return max(s.claim(), claimsStatus)
		}
		return s.claim()
	}
	// A service's own wording needs only not to be in a setting or a warning.
	lower := string(appendLower(nil, []byte(text)))
	for _, phrase := range l.limit.phrases {
		if at := strings.Index(lower, strings.ToLower(phrase)); at >= 0 {
			p, ok := s.covering(at, at+len(phrase))
			if ok && (s.isUnreal(span{p.first, p.first}) || s.isListed(p) || s.isSetting(p) || s.isNotACall(p)) {
				return s.claim()
			}
		}
	}
	return claimsLimit
}

func (l *line) otherReason(claimed claim) string {
	switch {
	case l.limit == nil && l.has(markAzureLock):
		return AzureLock
	case l.limit == nil && claimed == claimsStatus && l.contains("denied the request") && !l.mentions(hintCloud|hintService):
		return Webhook // it picks its own status
	case l.limit != nil && !l.has(markTooMany|mark429):
		return ""
	}
	reason, _ := otherReason(l.text)
	return reason
}

// unlistedThrottle judges a throttle whose sender isn't in the table. Without a
// host, other words of the line may show that it was the apiserver after all.
func (l *line) unlistedThrottle(claimed claim, verb string) Event {
	e := Event{Kind: APIThrottled, Detail: OtherService, Open: true}
	if claimed == claimsStatus {
		e.Kind = Unexplained429
	}
	host := Host(l.text)
	switch {
	case isAPIServer(host), host == "" && containsAny(strings.ToLower(l.text), "kube-apiserver", "kubernetes api", "k8s api"):
		return Event{Kind: RejectedUnclear, Detail: Overload}
	case host != "":
		e.Operation = Operation{Verb: verb, Resource: host}
	case claimed == claimsLimit:
	case l.has(markOverload) && l.isAboutKubernetes(): // other servers use the same sentence
		return Event{Kind: Rejected, Detail: Overload, Operation: statusOperation(l.text)}
	case l.mentions(hintEviction), containsAny(l.text, "drain", "Drain") && containsAny(l.text, "pod", "Pod", "node", "Node"):
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	case l.mentions(hintKubeTrace|hintInformer) || field(l.text, "reason") == "TooManyRequests":
		return Event{Kind: RejectedUnclear, Detail: Overload, Operation: statusOperation(l.text)}
	case field(l.text, "code") == "TooManyRequests", field(l.text, "Code") == "TooManyRequests", field(l.text, "CODE") == "TooManyRequests":
		return Event{Kind: CloudThrottled, Detail: Azure, Open: true}
	case l.hasBareClass("ApiException"), l.hasBareClass("HttpOperationException"): // the Python and .NET clients
		return Event{Kind: RejectedUnnamed, Detail: Overload, Open: true}
	}
	return e
}

func (l *line) isAboutKubernetes() bool {
	return FromHelm(l.text) ||
		containsAny(l.text, ".go:", "kube", "Kube", "k8s", "pod", "Pod", "namespace", "econcil", "Error from server", "configmap", "secret", " lease", "apiVersion")
}

// hasBareClass reports whether the line names an exception without a package.
// With one, the same name may be any library's.
func (l *line) hasBareClass(class string) bool {
	at := strings.Index(l.text, class)
	return at == 0 || at > 0 && !isWord(l.text[at-1]) && l.text[at-1] != '.' && l.text[at-1] != ':'
}

// Host returns the host that a line's call went to, or "". A link to advice doesn't count.
func Host(text string) string {
	const reach = 40
	for rest := text; ; {
		before, url, ok := strings.Cut(rest, "://")
		if !ok {
			break
		}
		url, rest = urlAt(url), url
		before = strings.ToLower(before[max(len(before)-reach, 0):])
		isLink := containsAny(before, "see ", "visit ", "check ", "refer", "more info", "details", "learn more", "head to", "read ", "documentation", "docs", "help", "go to", "contact") ||
			containsAny(url, "docs.", "/docs", "developer.", "/help", "help.", "support.", "/pricing", "/billing", "aka.ms", "w3.org", "/issues/")
		if name := hostOf(url); name != "" && !isLink {
			return name
		}
	}
	for _, key := range [...]string{"host", "endpoint"} {
		// A log's own "host" field names the machine that wrote it, and has no port.
		name := field(text, key)
		if strings.Contains(text, "Pool(host=") || strings.Contains(name, ":") && !strings.Contains(name, "/") {
			return hostOf(name)
		}
	}
	return ""
}

func hostOf(url string) string {
	name, _, _ := strings.Cut(url, "/")
	name, _, _ = strings.Cut(name, "?")
	name = strings.TrimRight(name[strings.LastIndexByte(name, '@')+1:], ":.;")
	if _, port, ok := strings.Cut(name, ":"); ok && name[0] != '[' && strings.Trim(port, "0123456789") != "" {
		return "" // a user, and the start of a password with a slash in it
	}
	return name
}

func isAPIServer(host string) bool {
	return containsAny(host, "kubernetes.default", ":6443", ".eks.amazonaws", ".azmk8s.", "10.96.0.1:")
}

// AWSOperation reads "operation error EC2: AttachVolume, ...".
func AWSOperation(s string) Operation {
	const longest = 40
	service, rest, ok := strings.Cut(after(s, "operation error "), ": ")
	if !ok || len(service) > longest {
		return Operation{}
	}
	return Operation{Verb: service, Resource: rest[:tokenEnd(rest)]}
}
