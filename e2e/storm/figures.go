package storm

// A Comparison is one outage for stock node agents and for wrapped ones. The test's
// -figures flag writes a list of them as JSON.
type Comparison struct {
	RetryAfter int     `json:"retryAfter"` // in seconds
	Stock      Figures `json:"stock"`
	Wrapped    Figures `json:"wrapped"`
}

// Figures say how one fleet of agents fared.
type Figures struct {
	Rejected int `json:"rejected"`
	// Expired is the mean share of the nodes' leases that had expired, over the outage.
	Expired float64 `json:"expired"`
	// Stored counts the statuses that the server had 45 s after the outage.
	Stored int `json:"stored"`
}
