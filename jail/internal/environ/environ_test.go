package environ

import (
	"slices"
	"testing"
)

func TestTheLastValueOfANameWins(t *testing.T) {
	pairs := []string{"A=1", "B=2", "AB=3", "=4", "A=5=6", "B="}
	if got := []string{Get(pairs, "A"), Get(pairs, "B"), Get(pairs, ""), Get(pairs, "C", "B", "AB", "A")}; !slices.Equal(got, []string{"5=6", "", "", "3"}) {
		t.Errorf("got %q", got)
	}
	if got := Merge(pairs[:3], pairs[4:]); !slices.Equal(got, []string{"A=5=6", "B=", "AB=3"}) {
		t.Errorf("got %q", got)
	}
}
