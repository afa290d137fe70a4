package awssdk

import (
	"context"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"

	"github.com/headway/headway"
)

// describe names a call. It goes by the operation's name, since many services
// send everything as a POST.
func describe(ctx context.Context, account string) headway.Request {
	service := strings.ToLower(strings.ReplaceAll(awsmiddleware.GetServiceID(ctx), " ", ""))
	operation := awsmiddleware.GetOperationName(ctx)
	d := headway.Request{
		Host:    service + "." + awsmiddleware.GetRegion(ctx) + "/" + account,
		Verb:    operation,
		Group:   service,
		Counted: true,
	}
	if throttlesByAccount(service) {
		d.SlowStart, d.OneRate = slowStart(), service == "route53" // It allows 5 a second in all.
	} else {
		d.Seatless = true // Nothing is learned, and only the user's own rules hold it back.
	}
	return d
}
