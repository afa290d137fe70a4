package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/headway/headway/cache"
)

type VM struct{ Zone string }

// listVMs stands for a cloud API. It returns every page, or an error.
func listVMs(context.Context) (map[string]VM, error) {
	return map[string]VM{"vm-1": {Zone: "west-1"}}, nil
}

func Example() {
	ctx := context.Background()
	vms, err := cache.New(listVMs, cache.Options{})
	if err != nil {
		log.Fatal(err)
	}

	for _, name := range []string{"vm-1", "vm-2"} {
		res, err := vms.Get(ctx, name)
		switch res.State {
		case cache.Found:
			fmt.Println(name, "is in", res.Value.Zone)
		case cache.Absent:
			fmt.Println(name, "is gone")
		case cache.Unknown:
			fmt.Println(name, "is left alone:", err)
		}
	}
	// Output:
	// vm-1 is in west-1
	// vm-2 is gone
}

func ExampleNew() {
	vms, err := cache.New(func(context.Context) (map[string]VM, error) {
		return nil, errors.New("page 2: 503 Service Unavailable")
	}, cache.Options{TTL: 5 * time.Minute, Interval: 30 * time.Second})
	if err != nil {
		log.Fatal(err)
	}

	res, err := vms.Get(context.Background(), "vm-1")
	fmt.Println(res.State)
	fmt.Println(err)
	// Output:
	// unknown
	// cache: the last listing failed: page 2: 503 Service Unavailable
}

func ExampleNoWait() {
	ctx := context.Background()
	vms, err := cache.New(listVMs, cache.Options{})
	if err != nil {
		log.Fatal(err)
	}

	res, err := vms.Get(ctx, "vm-1", cache.NoWait(), cache.AllowStale(10*time.Minute))
	if errors.Is(err, cache.ErrPending) {
		fmt.Println(res.State, "until a later pass")
	}
	// Output: unknown until a later pass
}

func ExampleCache_Set() {
	vms, err := cache.New(listVMs, cache.Options{})
	if err != nil {
		log.Fatal(err)
	}

	vms.Set("vm-3", VM{Zone: "east-2"}) // after creating it
	res, err := vms.Get(context.Background(), "vm-3")
	fmt.Println(res.State, res.Value.Zone, err)
	// Output: found east-2 <nil>
}

func ExampleCache_List() {
	vms, err := cache.New(listVMs, cache.Options{})
	if err != nil {
		log.Fatal(err)
	}

	all, _, err := vms.List(context.Background())
	fmt.Println(all, err)
	// Output: map[vm-1:{west-1}] <nil>
}
