# Needs Go and a POSIX shell. scripts/tools finds or installs the rest.

export PATH := $(if $(KUBEBUILDER_ASSETS),$(abspath $(KUBEBUILDER_ASSETS)):)$(CURDIR)/.tools/bin:$(PATH)

SERVER_TOOLS := etcd kube-apiserver
TEST_TOOLS := $(SERVER_TOOLS) kubectl helm valkey-server promtool
PROGRAM_TOOLS := tofu terraform-provider-kubernetes terraform-provider-helm python-kubernetes python-boto3 kube-controller-manager kube-scheduler
BENCH_TOOLS := kubectl helm valkey-server aws az terraform-provider-aws terraform-provider-azurerm
SEEDS := 50

.PHONY: help build demo test test-programs workloads test-pages test-newest test-install dist lint vet check-api cross bench soak
.NOTPARALLEL:

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

build: ## Compile every module, and the command into bin/
	scripts/each-module go build -o /dev/null ./...
	go build -o bin/ ./cmd/headway

demo: ## Run one scale-up three ways on a real apiserver
	@scripts/tools $(SERVER_TOOLS)
	@echo "Building the demo..."
	@go -C e2e build -o ../bin/ ./demo
	@bin/demo

test: ## Run the tests with -race, end-to-end included, and the workloads on three seeds
	@scripts/tools $(TEST_TOOLS)
	GOGC=200 go build ./...
	EXCEPT=e2e/programs scripts/beside 'scripts/workloads 3' scripts/each-module "$(CURDIR)/scripts/test-module" -race
	@# Its fleets of agents would take minutes with -race.
	go -C e2e test -count=1 -vet=off ./storm

test-programs: ## Test with large third-party programs, such as Kueue, Karpenter, OpenTofu and boto3
	@scripts/tools $(SERVER_TOOLS) kubectl $(PROGRAM_TOOLS)
	go -C e2e test -count=1 -vet=off -timeout 20m ./proxytools ./cloudproxy
	cd e2e/programs && ../../scripts/each-module "$(CURDIR)/scripts/test-module"

workloads: ## Run stock beside wrapped in virtual time, on fifty seeds or SEEDS=2
	scripts/workloads $(SEEDS)

test-pages: ## Test the HTML pages in Chromium
	scripts/test-pages

test-newest: ## Test a copy against the newest client-go and controller-runtime
	@scripts/tools $(TEST_TOOLS)
	scripts/test-newest

test-install: ## Import and install Headway from outside the checkout
	@scripts/tools $(SERVER_TOOLS) kubectl
	scripts/test-install

dist: ## Build the archives, image, checksums and krew manifest into dist/
	scripts/dist

lint: ## Run golangci-lint on every module, tests included
	@scripts/tools golangci-lint
	scripts/each-module "$(CURDIR)/scripts/lint-module"

vet: ## Run go vet on every module
	scripts/each-module go vet -tags browser,dist ./...

check-api: ## Fail if a published module has broken its released API
	scripts/check-api

cross: ## Type-check what users import for macOS and Windows
	go build -o bin/ ./internal/testing/typecheck
	EXCEPT='e2e examples scripts' scripts/each-module "$(CURDIR)/bin/typecheck" darwin/arm64 windows/amd64

bench: ## Rewrite the performance pages, then run the Go benchmarks; ROW=a,b runs only those rows, FLAGS='-runs 7' goes to e2e/bench
	@scripts/tools $(SERVER_TOOLS) $(if $(ROW),,$(BENCH_TOOLS) $(PROGRAM_TOOLS))
	go -C e2e/bench run . -docs "$(CURDIR)/docs" -row "$(ROW)" $(FLAGS)
ifndef ROW
	scripts/each-module go test -p 1 -timeout 1h -run '^$$' -bench . ./...
endif

soak: ## Run mixed load with restarts and cut connections, for ten minutes or DURATION=1m
	@scripts/tools $(SERVER_TOOLS)
	go -C e2e run ./soak $(if $(DURATION),-duration $(DURATION))
