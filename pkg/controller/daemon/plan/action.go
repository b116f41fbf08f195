package plan

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/revision"
)

// Verb is a kind of request to the API server.
type Verb uint8

const (
	noVerb Verb = iota
	// Create creates Pod from Revision, with Overrides, Mark, Trial and NodeWasBroken.
	Create
	// Delete deletes Pod gracefully if its UID, and its ResourceVersion where one
	// is given, still match.
	Delete
	// Adopt makes the DaemonSet the controller of Pod.
	Adopt
	// Release gives Pod up, if it still exists and no longer matches the selector.
	Release
	// Lookup reads Pod afresh, to learn what became of a write.
	Lookup
	// Confirm writes Mark on Pod, which is about to relieve another, and returns
	// Pod as it is afterwards. See view.relieve for why a read is not enough.
	Confirm
	// Survey lists afresh the pods for Node that could belong to a DaemonSet of
	// this name, bound or not, and any pod that has the name Pod.
	Survey
	// Measure lists afresh all pods on Node, to learn whether some are leaving and
	// whether a pod of Revision fits once the DaemonSet's own are gone.
	Measure
	// Relabel gives Pod the hash label of Revision, whose template it already has.
	Relabel
	// Pull creates the puller Pod, for the images of Revision that Running lacks.
	Pull
	// RemovePuller deletes the puller Pod if its UID still matches.
	RemovePuller
	// Inspect lists afresh all pods on Node, which is cordoned, to learn whether it is drained.
	Inspect
)

func (v Verb) String() string {
	return [...]string{"none", "create", "delete", "adopt", "release", "lookup", "confirm", "survey", "measure", "relabel", "pull", "remove-puller", "inspect"}[v]
}

// Purpose is why an action is taken.
type Purpose string

// The purposes of actions.
const (
	ToServe         Purpose = "the node has no pod"
	ToUpdate        Purpose = "the pod is outdated"
	ToRefit         Purpose = "the node's labels call for other overrides"
	ToFallBack      Purpose = "the old pod is in the way of the new one"
	ToWithdraw      Purpose = "the new pod cannot be placed"
	ToRevert        Purpose = "the pod's release is aborted"
	ToEvict         Purpose = "the node is not eligible"
	ToDeduplicate   Purpose = "the node has a better pod"
	ToClearFailed   Purpose = "the pod has failed"
	ToClearFinished Purpose = "the pod has exited"
	ToTryAgain      Purpose = "the pod has failed, and the release has been retried since"
	ToSettle        Purpose = "a write has an unknown outcome"
	ToUnifyHash     Purpose = "a Service has to select all pods of the revision by one hash"
	ToFetchImages   Purpose = "the node may lack the new pod's images"
	ToClearPuller   Purpose = "the puller is no longer needed"
	ToAwaitDrain    Purpose = "the node has to be drained first"
	ToFixOwnership  Purpose = "the pod's labels and owner disagree"
)

// Action is one request. A node has at most one in flight for its pods and one for
// its puller. Its Outcome must be given to Fleet.Done.
type Action struct {
	Verb    Verb
	Purpose Purpose
	Node    string
	Pod     string
	UID     types.UID
	// ResourceVersion is set on a Delete that is right only for the pod as it was seen.
	ResourceVersion string
	// GraceSeconds is set on a Delete that must not use the pod's own grace period.
	GraceSeconds *int64
	Revision     *revision.Revision
	// Overrides are those of Revision that a new pod on Node gets.
	Overrides overrides.Applied
	// Running is the revision of the pod that the node has, if that is known.
	Running *revision.Revision
	Mark    string
	// Trial and NodeWasBroken are as in Pod.
	Trial         bool
	NodeWasBroken int64
	// Urgent actions go ahead of others at the client's rate limit.
	Urgent bool
	// EndsGap is true for an urgent action on a node that the update has left without a pod.
	EndsGap bool
	// Obstacle is, on a Measure, what has kept the new pod off the node, if anything.
	Obstacle Cause
	// Trouble is what is wrong with Pod, if anything.
	Trouble *Trouble
}

// Result is how a request ended.
type Result uint8

const (
	// Succeeded means that the request was carried out.
	Succeeded Result = iota
	// Gone means that the pod does not exist.
	Gone
	// Raced means that the name is taken or a precondition did not hold.
	Raced
	// Rejected means that the request was not carried out.
	Rejected
	// Unknown means that the request may or may not have been carried out.
	Unknown
)

// Outcome is the answer to an Action.
type Outcome struct {
	Result Result
	// Message is the error, for people to read.
	Message string
	// Lasting is true for a rejection that another attempt would meet again.
	Lasting bool
	// OverQuota is true if that is because a ResourceQuota has no room.
	OverQuota bool
	// Pod is the pod after a Create, Lookup or Confirm, and one that a Survey found.
	// To a Lookup, a pod that is not the DaemonSet's is Gone, and given all the same.
	Pod *Pod
	// Leaving is true when a Measure found a pod that is about to free its room.
	Leaving bool
	// Fits is true when a Measure found room for the new pod in place of the old.
	Fits bool
	// Drained is true when an Inspect found no workload.
	Drained bool
	// Doubt is why the old pod's going may not clear the Obstacle of a Measure, if so.
	Doubt string
}
