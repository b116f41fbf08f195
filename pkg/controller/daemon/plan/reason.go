package plan

// Reason names what a node waits for. It is empty for a node that is done.
type Reason string

// The reasons that steps and budgets give. Each gate's file has its own.
const (
	reasonRequestInFlight Reason = "RequestInFlight"
	reasonWatchIsBehind   Reason = "WatchIsBehind"
	reasonQueued          Reason = "Queued"
	reasonNoSlot          Reason = "WaitingForSlot"
	reasonNotACanary      Reason = "NotACanary"
	reasonNotEligible     Reason = "NotEligible"
	reasonPodStarting     Reason = "PodStarting"
	reasonPodStopping     Reason = "PodStopping"
	reasonHandingOver     Reason = "HandingOver"
	reasonPreviewing      Reason = "Previewing"
)
