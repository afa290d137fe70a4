package cloud

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

func TestTheSummaryNamesEachQuotaWithItsRateAndOperations(t *testing.T) {
	aws, azure := rate.NewLimiter(5, 5), rate.NewLimiter(25, 250)
	serve := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(50 * time.Millisecond)
		switch {
		case r.URL.Host == ec2Host && !aws.Allow():
			http.Error(w, ec2Throttle, http.StatusServiceUnavailable)
		case r.URL.Host == armHost:
			allowed := azure.Allow()
			if w.Header().Set("X-Ms-Ratelimit-Remaining-Subscription-Reads", strconv.Itoa(int(azure.Tokens()))); !allowed {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}
	}
	inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				for range 15 {
					try(p, ec2("DescribeVpcs", "id"), 0)
				}
				for range 50 {
					try(p, armCall(http.MethodGet, "t"), 0)
				}
			})
		}
		all.Wait()
		// The Pacer forgets both hosts before the summary is made.
		time.Sleep(time.Hour)
		try(p, must(http.NewRequest(http.MethodGet, "https://"+addedHost+"/a", nil)), 0)

		want := `^quota "DescribeVpcs" of ec2\.us-east-1/key-\w+: about (4\.\d|5|5\.\d)/s, used by DescribeVpcs \(300\)
quota "[^"]*reads[^"]*" of management\.azure\.com/subscriptions/s\S*: about 2\d/s, used by get resourcegroups \(1,000\)
met no quota: get /\* \(1\)$`
		if got := strings.Join(p.Summary(), "\n"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("the summary is:\n%s", got)
		}
	})
}
