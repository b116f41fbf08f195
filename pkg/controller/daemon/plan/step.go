package plan

import (
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// step is the next request for a node. Without a verb the node waits, and reason
// says what for.
type step struct {
	verb  Verb
	kind  stepKind
	queue queueName
	// ifUnchanged makes a Delete conditional on the pod's resource version.
	ifUnchanged bool
	// beginsMove is true for the first step on the way to the wanted revision.
	beginsMove bool
	// checksCanary is true for an Inspect of a node that is about to become a canary.
	checksCanary bool
	purpose      Purpose
	// pod is the pod to act on, and relieved the one that a Confirm is about.
	pod, relieved *pod
	revision      *revision.Revision
	// turn is the node's turn from this step on.
	turn   wellknown.Turn
	reason Reason
}

// stepKind says which gates a step has to pass.
type stepKind uint8

const (
	// tidies is a step that costs no running pod and makes no new one.
	tidies stepKind = 1 << iota
	// replacesFailedPod is a step towards a failed pod's successor.
	replacesFailedPod
	// servesNode gives an empty node a pod.
	servesNode
	// restoresBlue gives a node in a preview its stable pod back.
	restoresBlue
	// startsUpdate is the first step on a node that has a live pod.
	startsUpdate
	// continuesUpdate is any other step on a node that has a live pod.
	continuesUpdate

	everyStep = tidies | replacesFailedPod | servesNode | restoresBlue | startsUpdate | continuesUpdate
)

func (s step) as(kind stepKind) step {
	s.kind = kind
	return s
}

func waitFor(reason Reason) step { return step{reason: reason} }

// decide returns what the node does now: its next step, if every gate lets it.
func (v *view) decide() step {
	if v.node.readWork().sent.verb == Inspect {
		return waitFor(ReasonNotDrained)
	}
	if v.node.busy() {
		return waitFor(reasonRequestInFlight)
	}
	return v.passGates(v.nextStep())
}

// nextStep is what the node would do if it might. What is left over from earlier
// is cleared up first; the phase decides the rest.
func (v *view) nextStep() step {
	if p := v.first(func(p *pod) bool { return p.unseen() || p.write == deleteUnknown }); p != nil {
		return v.settleWrite(p).as(tidies)
	}
	if s := v.fixOwnership(); s.verb != noVerb {
		return s.as(tidies)
	}
	if p := v.first(v.hasOtherHash); p != nil && v.phase != phaseIneligible {
		return step{verb: Relabel, queue: underWay, purpose: ToUnifyHash, pod: p, revision: p.revision}.as(tidies)
	}
	switch {
	case v.phase == phaseIneligible:
		return v.evict()
	case v.failedPod != nil:
		return v.replaceFailedPod()
	case v.needsSecondTry():
		return discard(v.newPod, ToTryAgain).as(continuesUpdate)
	case v.phase == phaseEmpty:
		return v.serve().as(servesNode)
	case v.duplicate != nil && !v.previewComesFirst():
		return v.removeDuplicate().as(continuesUpdate)
	case v.isDueForInspection():
		return v.inspection()
	case v.setAside != nil:
		return v.refitInPreview()
	case v.stage == release.Preview:
		return v.completePreview()
	case v.phase == phaseOutdated:
		return v.startUpdate().as(startsUpdate)
	case v.phase == phaseFitChecked:
		return v.createFallbackPod().as(continuesUpdate)
	case v.phase == phaseSurging:
		return v.handOver().as(continuesUpdate)
	}
	return v.rest().as(tidies)
}
