package scale

import "k8s.io/client-go/rest"

// StandInCluster lets the examples run without a cluster.
func StandInCluster() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: &server{history: []int32{5}}}
}
