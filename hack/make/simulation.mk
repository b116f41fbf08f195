HISTORIES ?= 100000
SEED ?= 0

.PHONY: simulate
simulate: ## Run the simulation at length (HISTORIES=100000; SEED=0 picks one at random)
	GOGC=800 go test ./pkg/controller/daemon/plan -run SimulatedHistories -count=1 -timeout 0 -v -rapid.checks=$(HISTORIES) -rapid.seed=$(SEED)
