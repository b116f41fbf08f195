package main

import (
	"fmt"
	"log"
)

// controllers returns those to compare. The stock one goes first, so that where
// they share a cluster it has the fresher one.
func (s *settings) controllers() []controller {
	if s.batonOnly {
		return []controller{baton}
	}
	return []controller{stock, baton}
}

// each measures the controllers in turn.
func (s *settings) each(measure func(controller) (figures, error)) (comparison, error) {
	all := comparison{}
	for _, c := range s.controllers() {
		got, err := measure(c)
		if err != nil {
			return nil, fmt.Errorf("with %s: %w", c, err)
		}
		log.Printf("%s: %v", c, got)
		all[c] = got
	}
	return all, nil
}

// inRounds repeats each, because a shared machine's speed drifts by more than the goals' margins,
// and sums up each controller's samples. If afterRound is set, it ends every round.
func (s *settings) inRounds(setting string, measure func(controller) (figures, error), afterRound func(last bool) error, sumUp func([]figures) figures) (comparison, error) {
	samples := map[controller][]figures{}
	for round := 1; round <= s.rounds; round++ {
		log.Printf("%s, round %d of %d", setting, round, s.rounds)
		got, err := s.each(measure)
		if err == nil && afterRound != nil {
			err = afterRound(round == s.rounds)
		}
		if err != nil {
			return nil, err
		}
		for c, sample := range got {
			samples[c] = append(samples[c], sample)
		}
	}
	all := comparison{}
	for c := range samples {
		all[c] = sumUp(samples[c])
	}
	return all, nil
}
