.PHONY: verify-compat test-compat compat-baseline

verify: verify-compat
verify-compat: ## Check that the last release's API, flags, metrics and fields are still there
	go -C hack/compat run . check ../.. baseline

test-compat: ## Test that verify-compat catches breaks
	go -C hack/compat test -count=1 .

compat-baseline: ## Record what a release promises (RELEASE names its checkout, by default this one)
	go -C hack/compat run . record '$(abspath $(or $(RELEASE),.))' baseline
