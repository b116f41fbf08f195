// Package release is what the daemon and rollout controllers tell each other.
// The rollout controller grants a Permit; the daemon controller, which alone
// touches pods, carries it out and answers with Progress.
package release

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/baton-k8s/baton/internal/settings"
)

// Hash is the controller-revision-hash of a revision.
type Hash string

// Abort is why and when a release was aborted. It can be compared with ==.
type Abort struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	// Held is true while the nodes stay as they are.
	Held bool `json:"held,omitempty"`
	Culprit
}

// Culprit is where a release has failed. Each field may be empty.
type Culprit struct {
	Node      string `json:"node,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// TerminationMessage is how the container last ended.
	TerminationMessage string `json:"terminationMessage,omitempty"`
}

// Leniency is which failures a release goes on in spite of. The zero value has none.
type Leniency struct {
	// Tolerate is how many nodes may fail: a number, or a percentage of those that have
	// had their turn. Restarts is the count at which a pod has failed, or 0 for never.
	Tolerate intstr.IntOrString
	Restarts int32
	// ResumedAt is when a halted release was retried, in Unix seconds, or 0. Pods from
	// before then are no evidence, and are replaced if they fail.
	ResumedAt int64
}

// IsZero is true for a release that is not aborted.
func (a Abort) IsZero() bool { return a.Reason == "" }

// Tolerates is true if any node may fail.
func (l Leniency) Tolerates() bool { return l.Tolerate != intstr.IntOrString{} }

// HaltedAdvice says what can be done about an abort that is Held.
func HaltedAdvice(daemonSet types.NamespacedName) string {
	return "the nodes stay as they are: revert them with '" + Command("abort", daemonSet) + "', or go on with '" + Command("retry", daemonSet) + "'"
}

// Command is the plugin's command line for a DaemonSet. It names the namespace, since
// whoever pastes it may be in another, which may have a DaemonSet of the same name.
func Command(verb string, daemonSet types.NamespacedName) string {
	return "kubectl baton " + verb + " " + daemonSet.Name + " -n " + daemonSet.Namespace
}

// Phase is what a permit lets the nodes do.
type Phase int

const (
	// Waiting lets no node start: the DaemonRollout is unusable, or its status
	// does not acknowledge the revision yet.
	Waiting Phase = iota
	// Canary lets Share of the nodes take the revision.
	Canary
	// Preview puts the revision beside the old pod on every node, and keeps both.
	Preview
	// Switched lets the old pods of a Preview go, all at once.
	Switched
	// Full lets every node take the revision within the budgets.
	Full
	// Aborted returns every node to the stable revision.
	Aborted
)

// Permit is a DaemonRollout's stored decision about one revision. For any other
// revision or DaemonSet it counts as Waiting.
type Permit struct {
	DaemonSet types.UID
	Revision  Hash
	// Generation is the DaemonSet's template generation at the decision, which
	// tells a second release of the same template from the first.
	Generation int64
	Phase      Phase
	// Halted is true for an aborted release whose nodes stay as they are. Phase is then
	// Waiting, or Preview if they keep two pods.
	Halted   bool
	Leniency Leniency
	// Window is how many earlier stable revisions have to be kept.
	Window int
	// Share is a number, or a percentage of the eligible nodes rounded up.
	Share intstr.IntOrString
	// Matching selects the nodes among which Share counts. Nil selects all.
	Matching labels.Selector
	// Prefer selects the nodes to take first. Nil prefers none.
	Prefer labels.Selector
	// SpreadBy is the node label over whose values canaries are spread.
	SpreadBy string
	// Pinned is true while a Service may count on pods that are not the stable
	// revision's. Waiting then holds even a return to the stable template.
	Pinned bool
	// PinsUnknown is true while a Service may be pinned in a way that Active does not say.
	PinsUnknown bool
	// BlueGreen is true when Services may come to select pods by their hash label.
	BlueGreen bool
	// Active is the hash that the active Service is pinned to, if any.
	Active Hash
	// Promoted is Revision once the active Service has been switched to it.
	Promoted Hash
	// Settings are those of the DaemonRollout that the permit was read from.
	Settings settings.Stated
	// Message says why nodes are held or the release was aborted.
	Message string
}

// Progress is how far a DaemonSet's target revision has come.
type Progress struct {
	DaemonSet types.UID
	// Target is the revision of the template, at template generation Generation.
	Target     Hash
	Generation int64
	// LatestGeneration is the DaemonSet's own. It is ahead of Generation while a new
	// template waits for its revision or its pinned ConfigMaps.
	LatestGeneration int64
	// Stable is empty until a revision has been rolled out in full.
	Stable Hash
	// NotTakenBack says which ConfigMaps a return to Stable leaves as they are, if any.
	NotTakenBack string
	// Abort is what Target's ControllerRevision, named AbortedOn, says of an abort.
	Abort     Abort
	AbortedOn string
	// Unprepared says what has to be done before a release can begin, if anything.
	Unprepared string
	// Obstructed is true while Baton only serves empty nodes, and Target may not be
	// the template. No decision may rest on more than Active.
	Obstructed bool
	// StandsDown says why Baton has had to leave the DaemonSet to the stock
	// controller. No other field is set then.
	StandsDown string
	// FirstInstall is true while no other revision has a pod or is stable.
	FirstInstall bool
	// StagesInstall is true while nodes without a pod get one only as the steps allow.
	// FirstInstall is false then.
	StagesInstall bool
	// Undone is true if an undo has made Target the template. WindowNeeded is the smallest
	// rollback window that holds Target, or 0 if it has not been stable since its last abort.
	Undone       bool
	WindowNeeded int

	// Eligible counts the nodes that should run a pod; Live those that are up.
	Eligible, Live int
	// Updated counts the nodes with a pod of Target; Available those of them that
	// are live and where it is available.
	Updated, Available int
	// Outdated counts the live eligible nodes with a pod of another revision.
	Outdated int
	// Excused counts the live eligible nodes that have no serving pod, and had none
	// before the release. No step waits for them.
	Excused int
	// Leniency is that of the Permit in use. Failed counts the nodes that have failed by it, and
	// Tolerable how many may. Tolerated is Failed if they are not too many, or else 0. Such nodes
	// are no part of Live, Available and Outdated, and no failure of theirs is reported below.
	Leniency                     Leniency
	Failed, Tolerable, Tolerated int

	// Scope is that of the Permit in use.
	Scope Scope
	// OrderBy is the DaemonSet's setting of that name.
	OrderBy string

	// Blue is the hash label of the pods that served before the release: Stable's or,
	// without one, the commonest. Strays counts the live eligible nodes that serve,
	// but not with such a pod.
	Blue   Hash
	Strays int
	// Active and Promoted are those of the Permit in use. ActiveIsGone is true when no
	// pod has that hash.
	Active, Promoted Hash
	ActiveIsGone     bool

	// Restarts is the highest restart count of a container in a pod of Target. Like
	// the next two, it leaves out nodes that were broken before the release.
	Restarts int32
	// CannotStart names a pod of Target that cannot start, and why.
	CannotStart string
	// DeadlineExceeded is true once the progress deadline has passed, and Target is
	// what does not get on.
	DeadlineExceeded bool
	// Restarted, Unstartable and Overdue say where each of those three has happened.
	Restarted, Unstartable, Overdue Culprit
	// OverdueFor is what keeps the Overdue node from being done.
	OverdueFor string
	// Stall is why the DaemonSet is Stalled, unless that is for an abort.
	Stall Stall
	// BlockedBy is the reason of the DaemonSet's Blocked condition, if that is true.
	BlockedBy string
	// AwaitsDrain is true while the nodes that are left wait to be drained.
	AwaitsDrain bool
	// Paused is true while the DaemonSet itself holds updates: it is paused, its
	// settings are invalid or its strategy is OnDelete.
	Paused bool
	// CannotDouble says why a node cannot hold two pods, as blue-green needs.
	CannotDouble string
}

// Stall is the reason and the message of a true Stalled condition, or zero.
type Stall struct{ Reason, Message string }

// Gate is the rollout controller as the daemon controller sees it.
type Gate interface {
	// HasSynced reports whether the cache has filled. Until then Permit holds every release.
	HasSynced() bool
	// Permit answers from the cache. It is nil without a DaemonRollout, and must not be changed.
	Permit(daemonSet types.NamespacedName) *Permit
	// Settings answers from the cache too. It does not block.
	Settings(daemonSet types.NamespacedName) settings.Stated
	// FreshPermit answers from the API server. It is nil without a DaemonRollout
	// or without its CRD.
	FreshPermit(ctx context.Context, daemonSet types.NamespacedName) (*Permit, error)
	// Report hands over the latest progress, or nil when the DaemonSet is gone or
	// not managed. It does not block.
	Report(daemonSet types.NamespacedName, progress *Progress)
	// OnChange registers the function to call when a Permit may have changed.
	OnChange(func(daemonSet types.NamespacedName))
}
