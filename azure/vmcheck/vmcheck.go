// Package vmcheck asks Azure whether a Node's VM exists, for nodeguard.
//
//	guard, err := nodeguard.Wrap(cloud, nodeguard.Options{CheckID: vmcheck.New(credential, options)})
//
// It knows standalone VMs, availability sets, and uniform and flexible scale sets.
// A check is a GET of one VM, which draws on another quota than listings do.
package vmcheck

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// apiVersion applies unless the options name one, as those for Azure Stack must.
const apiVersion = "2024-11-01"

// goneCodes are the codes of a 404 that say that the VM doesn't exist. Others, such as
// SubscriptionNotFound, may come from a wrong configuration.
var goneCodes = []string{"ResourceNotFound", "NotFound", "ParentResourceNotFound", "ResourceGroupNotFound"}

// New returns a check for nodeguard's CheckID. The provider ID says which
// subscription to ask. The credential needs the right to read VMs and their
// instance views, as a cloud provider's has. options may be nil.
//
// Only a 404 that says that the VM, its scale set or its resource group doesn't
// exist means gone. Every other failure is an error, which keeps the Node. So is a
// provider ID that is empty, malformed or another cloud's, and so are arguments
// from which no client can be made.
func New(credential azcore.TokenCredential, options *arm.ClientOptions) func(ctx context.Context, providerID string) (exists, stopped bool, err error) {
	client, clientErr := newClient(credential, options)
	return func(ctx context.Context, providerID string) (exists, stopped bool, err error) {
		if clientErr != nil {
			return false, false, fmt.Errorf("vmcheck: %w", clientErr)
		}
		paths, err := pathsOf(providerID)
		for _, path := range paths {
			exists, stopped, err = get(ctx, client, path)
			if exists || err != nil {
				break
			}
		}
		return exists, stopped, err
	}
}

func newClient(credential azcore.TokenCredential, options *arm.ClientOptions) (*arm.Client, error) {
	if credential == nil {
		return nil, errors.New("the credential is nil")
	}
	if options = options.Clone(); options == nil {
		options = &arm.ClientOptions{}
	}
	options.DisableRPRegistration = true // A check never writes.
	return arm.NewClient("headway/vmcheck", "v0.1.0", credential, options)
}

func get(ctx context.Context, client *arm.Client, path string) (exists, stopped bool, err error) {
	req, err := runtime.NewRequest(ctx, http.MethodGet, runtime.JoinPaths(client.Endpoint(), path))
	if err != nil {
		return false, false, err
	}
	req.Raw().URL.RawQuery = "%24expand=instanceView&api-version=" + apiVersion
	req.Raw().Header.Set("Accept", "application/json")
	resp, err := client.Pipeline().Do(req)
	if err != nil {
		return false, false, err
	}
	if resp.StatusCode != http.StatusOK {
		err := runtime.NewResponseError(resp)
		var failure *azcore.ResponseError
		if errors.As(err, &failure) && failure.StatusCode == http.StatusNotFound && slices.Contains(goneCodes, failure.ErrorCode) {
			return false, false, nil
		}
		return false, false, err
	}
	var vm virtualMachine
	if err := runtime.UnmarshalAsJSON(resp, &vm); err != nil {
		return false, false, fmt.Errorf("reading %s: %w", path, err)
	}
	return true, vm.stopped(), nil
}

type virtualMachine struct {
	Properties struct {
		ProvisioningState string
		InstanceView      struct{ Statuses []status }
	}
}

type status struct{ Code string }

// stopped agrees with cloud-provider-azure: the VM is off, and nothing is changing it.
func (vm virtualMachine) stopped() bool {
	off := func(s status) bool {
		return slices.Contains([]string{"powerstate/stopped", "powerstate/deallocating", "powerstate/deallocated"}, strings.ToLower(s.Code))
	}
	return strings.EqualFold(vm.Properties.ProvisioningState, "Succeeded") && slices.ContainsFunc(vm.Properties.InstanceView.Statuses, off)
}
