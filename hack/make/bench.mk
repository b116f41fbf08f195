.PHONY: bench

# The programs under test are static, as their releases are.
bench: export CGO_ENABLED := 0
bench: ## Measure Baton against the stock controller (BENCH_FLAGS=--help)
	@go build -o _output/bin/ ./test/benchmark
	@_output/bin/benchmark $(BENCH_FLAGS)
