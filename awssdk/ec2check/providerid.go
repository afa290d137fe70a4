package ec2check

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// idPattern takes the last segment for the instance, as cloud-provider-aws does.
	// The zone may be in the path or in the place of the host, or be missing.
	idPattern = regexp.MustCompile(`^(?:aws://([a-z0-9/-]*/)?)?(i-(?:[0-9a-f]{8}|[0-9a-f]{17}))$`)
	// regionPattern finds us-west-2 in a zone such as us-west-2a or us-west-2-lax-1a.
	regionPattern = regexp.MustCompile(`^[a-z]+(?:-[a-z]+)+-[0-9]+`)
)

// A parsedID is what a provider ID says.
type parsedID struct {
	instance string
	inRegion bool // it names a zone of the client's region
}

// parseID returns an error for an ID that a client of the region can't check.
func parseID(providerID, region string) (parsedID, error) {
	parts := idPattern.FindStringSubmatch(providerID)
	switch scheme, _, found := strings.Cut(strings.TrimSpace(providerID), "://"); {
	case scheme == "" && !found:
		return parsedID{}, errors.New("the provider ID is empty")
	case found && !strings.EqualFold(scheme, "aws"):
		return parsedID{}, fmt.Errorf("the provider ID %.300q is another cloud's, not AWS's", providerID)
	case parts == nil:
		return parsedID{}, fmt.Errorf("the provider ID %.300q is malformed, or not an EC2 instance's: want aws:///<zone>/<instance ID>", providerID)
	}
	id := parsedID{instance: parts[2]}
	for segment := range strings.SplitSeq(parts[1], "/") {
		switch regionPattern.FindString(segment) {
		case "":
		case region:
			id.inRegion = true
		default:
			return parsedID{}, fmt.Errorf("the provider ID %.300q is not in the client's region, %q", providerID, region)
		}
	}
	return id, nil
}
