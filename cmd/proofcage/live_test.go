package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

const liveTests = `import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
`

// The model may well fail. What is checked is that the outcome tells the truth.
func TestALiveModelEndsInAnHonestOutcome(t *testing.T) {
	url := os.Getenv("PROOFCAGE_LIVE_URL")
	if url == "" {
		t.Skip("set PROOFCAGE_LIVE_URL and PROOFCAGE_LIVE_MODEL to try a real server")
	}
	u := newUser(t)
	u.write("calc.py", "def add(a, b):\n    return a - b\n")
	u.write("test_calc.py", liveTests)
	u.configure(fmt.Sprintf("[model]\napi = %q\nmax_output_tokens = 1024\nidle_timeout = \"10m\"\n[budget]\nsteps = 20\n[verify]\nmax_rounds = 2\n",
		cmp.Or(os.Getenv("PROOFCAGE_LIVE_API"), "chat")))
	u.env = append(u.env, "OPENAI_API_KEY="+os.Getenv("PROOFCAGE_LIVE_KEY"))

	stdout, stderr, code := u.run("run", "--base-url", url, "--model", os.Getenv("PROOFCAGE_LIVE_MODEL"),
		"The test in test_calc.py fails. Read calc.py, then fix the bug in it.")
	t.Logf("exit %d\n%s%s\ncalc.py:\n%s", code, stdout, stderr, u.read("calc.py"))

	// The model's code is judged apart from the verifier, and still in a jail.
	_, evidence, check := u.run("exec", "--", "python3", "-c", "from calc import add; assert add(2, 3) == 5")
	fixed, sameTests := check == 0, strings.Contains(u.read("test_calc.py"), strings.TrimSpace(liveTests))
	switch code {
	case 0:
		if !fixed {
			t.Errorf("verified, but the bug is still there:\n%s", evidence)
		}
	case 1, 3:
		if fixed && u.read("test_calc.py") == liveTests || code == 3 && sameTests && !fixed {
			t.Errorf("exit %d, though fixed is %v and the test is unchanged", code, fixed)
		}
	case 4, 5:
		t.Log("the model was stopped, and nothing was claimed")
	default:
		t.Errorf("exit %d: the server or the jail failed", code)
	}
}
