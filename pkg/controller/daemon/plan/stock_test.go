package plan

import (
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
)

// This file models the stock controller, and the claim that parks it.

// Authority is the controller's rule for what it may do. Its package imports this
// one, so authority_test.go has to hand it in from outside.
var Authority func(claim claim.State, dryRunFails bool, now time.Time) (standsDown, takingOver bool, until time.Time)

// authorityOf is what a process may do, by what it has seen of the claim.
func (s *sim) authorityOf(p *process) (standsDown, takingOver bool, until time.Time) {
	seen := s.seen(p)
	return Authority(claim.State{Stands: !seen.unparked, Since: seen.parkedAt}, s.revisionWritesFail, s.now)
}

func (s *sim) unpark() { s.edit(func(s *settings) { s.unparked = true }) }

func (s *sim) park() {
	if s.settings().unparked {
		s.edit(func(settings *settings) { settings.unparked, settings.parkedAt = false, s.now })
	}
}

// runStock is one sync of the stock controller, with a budget of all nodes.
func (s *sim) runStock() {
	if !s.settings().unparked {
		return
	}
	if !s.settings().isRecorded() {
		s.edit(func(settings *settings) { settings.record("-stock", s.now) })
	}
	settings := s.settings()
	for _, p := range s.pods.sorted() {
		if !p.Terminating && (p.image != settings.target || p.Dead) {
			s.removeByHand(p)
		}
	}
	hash := settings.revisionOf(settings.target).Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	for _, name := range s.nodeNames() {
		if n := s.nodes[name]; !n.tainted && !n.down && settings.target.selects(n) && s.pods.count(name, anyPod) == 0 {
			s.createdByHand(name)
			s.createPod(simPod{image: settings.target, incarnation: settings.incarnation, Pod: Pod{
				Name: fmt.Sprint("agent-", s.version), Node: name, Hash: hash, Generation: strconv.FormatInt(settings.generation, 10),
			}})
		}
	}
}
