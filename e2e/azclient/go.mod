module github.com/headway/headway/e2e/azclient

go 1.25.0

require (
	github.com/Azure/azure-sdk-for-go/sdk/azcore v1.21.1
	github.com/headway/headway v0.1.0
	github.com/headway/headway/azure v0.1.0
	sigs.k8s.io/cloud-provider-azure/pkg/azclient v0.19.0
)

require (
	github.com/Azure/azure-sdk-for-go/sdk/internal v1.12.0 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	go.yaml.in/yaml/v3 v3.0.4 // indirect
	golang.org/x/net v0.53.0 // indirect
	golang.org/x/text v0.36.0 // indirect
	golang.org/x/time v0.15.0 // indirect
)

replace (
	github.com/headway/headway => ../../
	github.com/headway/headway/azure => ../../azure
)
