SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# Suites that `make test` leaves out are still vetted and linted.
TAGS := conformance,e2e
PACKAGES ?= ./...
# Otherwise each program with the race detector sleeps for a second before it exits.
export GORACE ?= atexit_sleep_ms=0

.PHONY: help build programs test test-unit conformance demo local-up generate verify verify-format verify-vet verify-lint verify-modules

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the manager and the kubectl plugin into _output/bin
	go build -o _output/bin/ ./cmd/...

demo: ## Roll a DaemonSet across simulated nodes on a real control plane
	@go build -o _output/bin/ ./test/cmd/demo
	@_output/bin/demo

local-up: ## Run a control plane, Baton and simulated nodes until Ctrl-C (LOCAL_FLAGS)
	@go build -o _output/bin/ ./test/cmd/local-up
	@_output/bin/local-up $(LOCAL_FLAGS)

programs: ## Install the control plane that the tests run (BATON_KUBE_VERSION)
	go run ./test/cmd/programs

# -vet=off: `make verify` vets.
# -count=1: the test cache does not know that tests depend on the programs they start.
test: programs ## Run the unit and integration tests with -race (PACKAGES, TEST_FLAGS)
ifeq ($(PACKAGES),./...)
	@$(MAKE) --no-print-directory test-unit
	go test -vet=off -race -count=1 -timeout=20m ./test/... $(TEST_FLAGS)
else
	go test -race -count=1 -timeout=20m $(PACKAGES) $(TEST_FLAGS)
endif

# The planner and its simulation start no goroutine, so -race would only make them ten times slower.
test-unit: ## Run the tests that start no program, unless Go has their result cached (TEST_FLAGS)
	go test -vet=off -timeout=20m ./pkg/controller/daemon/plan $(TEST_FLAGS)
	go test -vet=off -race -timeout=20m $$(go list ./... | grep -Ev '/daemon/plan$$|/baton/test/') $(TEST_FLAGS)

conformance: ## Run Kubernetes' own DaemonSet and ControllerRevision specs (TEST_FLAGS)
	go test -tags=conformance -count=1 -timeout=90m -v ./test/conformance $(TEST_FLAGS)

generate: ## Rewrite the generated files

verify: verify-format verify-modules verify-vet verify-lint ## Check format, vet, lint and generated files

verify-format:
	@unformatted=$$(gofmt -l cmd hack internal pkg staging test); \
	if [[ -n $$unformatted ]]; then echo "Run gofmt -w on:" $$unformatted >&2; exit 1; fi

verify-modules:
	go mod tidy -diff

verify-vet:
	go vet -tags=$(TAGS) ./...

verify-lint:
	"$$(hack/tool.sh golangci-lint)" run --build-tags=$(TAGS) ./...

include $(sort $(wildcard hack/make/*.mk))
