.PHONY: test-oldest

OLDEST_TESTS := APIServerAndManagerAccept|ANewDaemonSetIsBatons|HandingBack|BesideTheStock|APIRefuses|LargestValues|LeanDelete

test-oldest: ## Test the install, a claim, a delete and a canary on the oldest supported Kubernetes (needs micromamba)
	BATON_KUBE_BIN= BATON_KUBE_VERSION=v1.30.3 go test -count=1 -run '$(OLDEST_TESTS)' ./test/chart ./test/integration/beside ./test/integration/revisions ./test/integration/rollout
