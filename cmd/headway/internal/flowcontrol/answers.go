package flowcontrol

import "strconv"

// An Answer is an operation and the status that the server answered it with.
type Answer struct {
	Operation
	Group, Version string
	Code           int
	// DryRun is set for a write that stored nothing.
	DryRun bool
}

// ParseScrape is [ParseMetrics] for a whole answer of /metrics. It also fills
// [Counters.Answered], which means little until [Counters.Since] makes it a rate.
func ParseScrape(text []byte) (*Metrics, error) {
	return parseMetrics(text, func(name string) reader {
		if name == "apiserver_request_total" {
			return readAnswer
		}
		return readerFor(name)
	})
}

func readAnswer(m *Metrics, labels map[string]string, count float64) {
	code, _ := strconv.Atoi(labels["code"]) // 0 is also the server's code for a client that left
	m.Answered[Answer{
		Operation: Operation{labels["verb"], labels["resource"], labels["subresource"]},
		Group:     labels["group"], Version: labels["version"], Code: code, DryRun: labels["dry_run"] != "",
	}] += count
}
