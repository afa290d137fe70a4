# Needs Go and a POSIX shell. scripts/tools finds or installs the rest.

export PATH := $(if $(KUBEBUILDER_ASSETS),$(abspath $(KUBEBUILDER_ASSETS)):)$(CURDIR)/.tools/bin:$(PATH)

SERVER_TOOLS := etcd kube-apiserver
TEST_TOOLS := $(SERVER_TOOLS) kubectl helm valkey-server promtool

.PHONY: help build demo test test-pages test-newest test-install dist lint vet cross bench soak
.NOTPARALLEL:

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

build: ## Compile every module, and the command into bin/
	scripts/each-module go build -o /dev/null ./...
	go build -o bin/ ./cmd/headway

demo: ## Run one scale-up three ways on a real apiserver
	@scripts/tools $(SERVER_TOOLS)
	@echo "Building the demo..."
	@go -C e2e build -o ../bin/ ./demo
	@bin/demo

test: ## Run all tests of all modules with -race, end-to-end included
	@scripts/tools $(TEST_TOOLS)
	scripts/each-module "$(CURDIR)/scripts/test-module" -race

test-pages: ## Test the HTML pages in Chromium
	scripts/test-pages

test-newest: ## Test a copy against the newest client-go and controller-runtime
	@scripts/tools $(TEST_TOOLS)
	scripts/test-newest

test-install: ## Import and install Headway from outside the checkout
	@scripts/tools $(SERVER_TOOLS) kubectl
	scripts/test-install

dist: ## Build release archives of the command into dist/
	scripts/dist

lint: ## Run golangci-lint on every module, tests included
	@scripts/tools golangci-lint
	scripts/each-module golangci-lint run --config "$(CURDIR)/.golangci.yml" ./...

vet: ## Run go vet on every module
	scripts/each-module go vet -tags browser ./...

cross: ## Compile every module for macOS and Windows
	GOOS=darwin GOARCH=arm64 scripts/each-module go build -o /dev/null ./...
	GOOS=windows GOARCH=amd64 scripts/each-module go build -o /dev/null ./...

bench: ## Rewrite docs/performance.md, then run the Go benchmarks; ROW=name runs one row alone, FINAL=4 adds rounds
	@scripts/tools $(SERVER_TOOLS) $(if $(ROW),,kubectl helm valkey-server)
	go -C e2e/bench run . -docs "$(CURDIR)/docs" -row "$(ROW)" $(if $(FINAL),-final $(FINAL))
ifndef ROW
	scripts/each-module go test -p 1 -run '^$$' -bench . ./...
endif

soak: ## Run mixed load with restarts and cut connections, for ten minutes or DURATION=1m
	@scripts/tools $(SERVER_TOOLS)
	go -C e2e run ./soak $(if $(DURATION),-duration $(DURATION))
