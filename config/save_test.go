package config

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestVersionOneRecordIsRead(t *testing.T) {
	m := newMachine(t)
	path := m.write(m.defaults().recordFile(), sample(t, "v1/workspace.toml"))
	m.project("env.pass = [\"A\"]\n")
	c := m.load(Overrides{})
	equal(t, "trusted setting", c.Env.Pass, []string{"A"})
	equal(t, "known failures", c.Verify.KnownFailures, []string{"cart.TestRounding"})
	equal(t, "rules", c.Rules, []Rule{{
		Decision: "allow", Reason: "You approved calls like this one.", Command: "rm -rf build", Exact: true, Approval: true, Origin: path + ":6",
	}})
}

func TestAnswersSavedAtOnceAreAllKeptOnceAndOutsideTheWorkspace(t *testing.T) {
	m := newMachine(t)
	var savers sync.WaitGroup
	for i := range 12 {
		savers.Go(func() {
			name := "it's \"" + strconv.Itoa(i/2) + "\"\n"
			equal(t, "saving a rule", SaveRules(m.defaults(), []Rule{{Decision: "allow", Command: name, Exact: true}}), nil)
			equal(t, "saving a failure", SaveKnownFailures(m.defaults(), []string{name}), nil)
		})
	}
	savers.Wait()
	c := m.load(Overrides{})
	equal(t, "counts", []int{len(c.Rules), len(c.Verify.KnownFailures)}, []int{6, 6})
	entries, _ := os.ReadDir(m.dir)
	equal(t, "files in the workspace", len(entries), 0)
}

func TestADamagedRecordIsNeitherObeyedNorOverwritten(t *testing.T) {
	m := newMachine(t)
	const damaged = "[[rule]]\ndecision = 'allow'\ntool = 'run_command'\ncomand = 'ls'\n"
	path := m.write(m.defaults().recordFile(), damaged)
	if _, err := m.try(Overrides{}); err == nil || !strings.Contains(err.Error(), "trust --forget") {
		t.Errorf("loading: %v", err)
	}
	if SaveKnownFailures(m.defaults(), []string{"x"}) == nil {
		t.Error("saving succeeded")
	}
	now, _ := os.ReadFile(path)
	equal(t, "content", string(now), damaged)
}

func TestSavingTheModelKeepsTheRestOfTheFile(t *testing.T) {
	const chosen = "provider = 'ollama'\nname = 'new'\n"
	for before, want := range map[string]string{
		"":                      "version = 1\n\n[model]\n" + chosen,
		"# mine\nmode = 'plan'": "# mine\nmode = 'plan'\n\n[model]\n" + chosen,
		"[model] # here\r\n  name = 'old'\r\nretries = 1 # few\r\nkey_env = 'OLD'\r\n[[tool]]\r\nname = 'x'\r\nmodule = 'x'\r\n": "[model] # here\n" + chosen +
			"retries = 1 # few\n[[tool]]\nname = 'x'\nmodule = 'x'\n",
		"model.retries = 1\nmodel.name = 'old'\n": "model.provider = 'ollama'\nmodel.name = 'new'\nmodel.retries = 1\n",
	} {
		m := newMachine(t)
		if before != "" {
			m.user(before)
		}
		equal(t, "saving", SaveModel(m.defaults(), Model{Provider: "ollama", Name: "new"}), nil)
		got, _ := os.ReadFile(m.defaults().userFile())
		equal(t, "content", string(got), want)
	}
}

func TestSavingTheModelWritesThroughALinkAndRefusesABadValue(t *testing.T) {
	m := newMachine(t)
	link, target := m.user(""), m.write(m.home+"/dotfiles/proofcage.toml", "")
	equal(t, "linking", []error{os.Remove(link), os.Symlink(target, link)}, []error{nil, nil})
	equal(t, "saving", SaveModel(m.defaults(), Model{Name: "new"}), nil)
	if SaveModel(m.defaults(), Model{Name: "bad", KeyEnv: "sk-not-a-variable"}) == nil {
		t.Error("a key was saved as a variable's name")
	}
	now, _ := os.Readlink(link)
	equal(t, "link and model", []string{now, m.load(Overrides{}).Model.Name}, []string{target, "new"})
}
