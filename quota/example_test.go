package quota_test

import (
	"log"
	"os"

	"github.com/headway/headway"
	"github.com/headway/headway/quota"
)

func ExampleNew() {
	shared, err := quota.New(quota.Options{
		URL:       os.Getenv("VALKEY_URL"),
		Name:      "azure-production",
		Rate:      20,
		Processes: 4,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer shared.Close()

	pacer, err := headway.New(headway.Policy{}, headway.WithSharedQuota(shared))
	if err != nil {
		log.Fatal(err)
	}
	_ = pacer // Give it to an adapter's WithPacer.
}
