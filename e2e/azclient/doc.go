// Package azclient tests the Azure adapter with cloud-provider-azure's own client
// options. It is a module of its own, since those raise the Azure SDK's version.
package azclient
