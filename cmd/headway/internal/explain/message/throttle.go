package message

import "strings"

// throttle recognises the limit of a cloud or of another service. Some name
// themselves, under any status. A bare 429 needs a hint of whose it is.
func (l *line) throttle() Event {
	limit := l.limit
	if limit == nil {
		if !l.has(markTooMany|mark429|markRateLimit) || l.has(markShed|markBudget) {
			return Event{}
		}
		if l.has(markAzureLock) {
			return Event{Kind: Foreign429, Detail: AzureLock, Open: true}
		}
		verb, url := findRequest(l.text)
		if parseTarget(url).isKubernetes(url) || l.contains("denied the request") {
			return Event{}
		}
		switch limit = l.hint(hintKubeClient | hintCloud | hintService); {
		case limit != nil && limit.mark == hintKubeClient:
			return Event{}
		case limit != nil:
		case field(l.text, "code") == "TooManyRequests", field(l.text, "Code") == "TooManyRequests", field(l.text, "CODE") == "TooManyRequests":
			limit = &wording{mark: hintCloud, owner: Azure}
		case isServiceHost(url) && (verb != "" || l.contains("for url") || contains(after(l.text, url), "429")): // not a link to advice
			return Event{Kind: APIThrottled, Detail: OtherService, Operation: Operation{Verb: verb, Resource: host(url)}, Open: true}
		default:
			return Event{}
		}
	}
	// The next lines may hold the counts, or show that an Azure 429 is a lock.
	e := Event{Kind: CloudThrottled, Detail: limit.owner, Open: true}
	if limit.mark&(markService|hintService) != 0 {
		e.Kind = APIThrottled
	}
	switch e.Detail {
	case AWS, AWSRetries:
		e.Operation, e.Open = awsOperation(l.text), false
	case Azure:
		if group := field(l.text, "operationGroup"); group != "" {
			e.Operation = Operation{Verb: Azure, Resource: group}
		}
	}
	return e
}

func host(url string) string {
	name, _, _ := strings.Cut(url, "/")
	name, _, _ = strings.Cut(name, "?")
	return strings.TrimRight(name[strings.LastIndexByte(name, '@')+1:], ":.")
}

// isServiceHost reports whether a URL names a host that can't be an apiserver,
// which also has paths such as /version outside its API.
func isServiceHost(url string) bool {
	name := host(url)
	return strings.Trim(name, "0123456789.:") != "" && !strings.HasPrefix(name, "[") &&
		!containsAny(name, "kubernetes", "localhost", ":6443", ".eks.", ".azmk8s.") &&
		!containsAny(url, "/version", "/healthz", "/readyz", "/livez", "/apis", "timeout=")
}

// awsOperation reads "operation error EC2: AttachVolume, ...".
func awsOperation(s string) Operation {
	const longest = 40
	service, rest, ok := strings.Cut(after(s, "operation error "), ": ")
	if !ok || len(service) > longest {
		return Operation{}
	}
	return Operation{Verb: service, Resource: rest[:tokenEnd(rest)]}
}
