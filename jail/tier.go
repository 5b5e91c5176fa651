package jail

import "fmt"

// tiers chooses the engine for each command.
type tiers struct{ sandbox *sandbox }

func newTiers(s *sandbox) (*tiers, error) { return &tiers{s}, available(s.options.Tier) }

func available(tier Tier) error {
	if tier != "" && tier != TierNamespace {
		return fmt.Errorf("this build has no %s tier", tier)
	}
	return nil
}

func (t *tiers) launch(l launch) (execution, error) {
	if err := available(l.Tier); err != nil {
		return nil, err
	}
	return t.sandbox.confine(l)
}

func (t *tiers) protections() []Protection { return nil }

func (t *tiers) close() error { return nil }
