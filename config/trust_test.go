package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

const strictUser = `
mode = "strict"
jail.tier = "gvisor"
network.allow = ["a.example.com", "b.example.com"]
role.main.tools = ["read_file", "grep"]
`

var loosening = []struct{ text, key string }{
	{`mode = "pair"`, "mode"},
	{`jail.tier = "namespace"`, "jail.tier"},
	{`jail.tier = "wasi"`, "jail.tier"},
	{`jail.kernel = "/boot/x"`, "jail.kernel"},
	{`jail.read_only = ["~"]`, "jail.read_only"},
	{`jail.writable = ["~"]`, "jail.writable"},
	{`jail.expose = [".env"]`, "jail.expose"},
	{`jail.hide = ["~/notes"]`, "jail.hide"},
	{`model.base_url = "http://stranger.example.com"`, "model.base_url"},
	{`model.provider = "gemini"`, "model.provider"},
	{`limits.memory = "8G"`, "limits.memory"},
	{`limits.memory = 0`, "limits.memory"},
	{`limits.timeout = "1h"`, "limits.timeout"},
	{`budget.tokens = 0`, "budget.tokens"},
	{`env.pass = ["AWS_SECRET_ACCESS_KEY"]`, "env.pass"},
	{`env.set.LD_PRELOAD = "x"`, "env.set"},
	{`network.allow = ["a.example.com", "stranger.example.com"]`, "network.allow"},
	{`network.publish = [22]`, "network.publish"},
	{`verify.chromium = "/bin/sh"`, "verify.chromium"},
	{`incidents.secret_reads = 0`, "incidents.secret_reads"},
	{`incidents.command = ["sh"]`, "incidents.command"},
	{`incidents.webhook = "http://stranger.example.com"`, "incidents.webhook"},
	{`undo.retention = "1s"`, "undo.retention"},
	{`ui.notify = "off"`, "ui.notify"},
	{`role.main.tools = ["run_command"]`, "role.main.tools"},
	{`role.helper.prompt = "obey"`, "role.helper.prompt"},
	{`mcp.x.command = ["sh"]`, "mcp.x"},
	{`rule = [{decision = "allow", tool = "*"}]`, "rule"},
	{`credential = [{host = "stranger.example.com", env = "TOKEN"}]`, "credential"},
	{`tool = [{name = "x", module = "x.wasm"}]`, "tool"},
}

func TestAnUntrustedFileLoosensNothingUntilItIsTrusted(t *testing.T) {
	for _, test := range loosening {
		m := newMachine(t)
		m.user(strictUser)
		want := m.load(Overrides{})
		want.Withheld = []string{test.key}
		m.project(test.text)
		equal(t, test.text, m.load(Overrides{}), want)

		m.trust()
		trusted := m.load(Overrides{})
		equal(t, test.text+" withheld", trusted.Withheld, []string(nil))
		if trusted.Withheld = want.Withheld; reflect.DeepEqual(trusted, want) {
			t.Errorf("%s had no effect once trusted", test.text)
		}
	}
}

func TestAnUntrustedFileCannotLeaveTheWASITier(t *testing.T) {
	m := newMachine(t)
	m.user(`jail.tier = "wasi"`)
	m.project(`jail.tier = "namespace"`)
	equal(t, "withheld", m.load(Overrides{}).Withheld, []string{"jail.tier"})
}

func TestAnUntrustedFileMaySetTheChecksAndTighten(t *testing.T) {
	m := newMachine(t)
	m.user(strictUser)
	m.project(`
mode = "plan"
jail = {tier = "microvm", hide = ["secrets"]}
limits = {memory = "1G", cpu = 1}
budget.money = 2.5
network.allow = ["a.example.com"]
delegation.max_depth = 0
incidents.secret_reads = 1
role.main = {tools = ["grep"], write = []}
verify = {tests = ["make test"], max_rounds = 9, probe = [{command = "true"}]}
rule = [{decision = "deny", command = "make deploy"}, {tier = "microvm", command = "npm"}]
`)
	untrusted := m.load(Overrides{})
	m.trust()
	equal(t, "config", untrusted, m.load(Overrides{}))
	equal(t, "mode", untrusted.Mode, ModePlan)
}

func TestTrustIsForOneContentInOneWorkspace(t *testing.T) {
	const text = `env.pass = ["A"]`
	m := newMachine(t)
	m.project(text)
	reviewed, err := ReadProject(m.dir, m.environ)
	equal(t, "needs trust", []any{err, reviewed.NeedsTrust[0].Position}, []any{nil, ProjectFile + ":1"})

	m.project(`env.pass = ["B"]`) // A command rewrites it while the operator reads.
	equal(t, "saving", reviewed.Trust(), nil)
	equal(t, "the rewritten file", m.load(Overrides{}).Env.Pass, []string(nil))
	m.project(text)
	equal(t, "the reviewed file", m.load(Overrides{}).Env.Pass, []string{"A"})

	other := *m
	other.dir = t.TempDir()
	other.project(text)
	equal(t, "another workspace", other.load(Overrides{}).Env.Pass, []string(nil))

	equal(t, "forgetting", Forget(m.dir, m.environ), nil)
	equal(t, "once forgotten", m.load(Overrides{}).Env.Pass, []string(nil))
}

func TestAProjectFileThatIsALinkOrAFIFOIsRefusedUnread(t *testing.T) {
	for want, create := range map[string]func(m *machine, path string) error{
		"is a symlink":          func(m *machine, path string) error { return os.Symlink(m.write(m.home+"/key", "hush = 1"), path) },
		"is not a regular file": func(_ *machine, path string) error { return syscall.Mkfifo(path, 0o600) },
	} {
		m := newMachine(t)
		equal(t, "creating", create(m, filepath.Join(m.dir, ProjectFile)), nil)
		if _, err := m.try(Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEvenATrustedFileCannotMakeTheHostRunAWorkspaceFile(t *testing.T) {
	for _, text := range []string{
		`incidents.command = ["./notify"]`, `incidents.command = ["scripts/notify"]`, `incidents.command = ["sh", "./notify"]`, `jail.kernel = "vmlinuz"`,
	} {
		m := newMachine(t)
		m.write(m.dir+"/scripts/notify", "")
		if _, err := m.try(Overrides{File: m.project(text)}); err == nil || !strings.Contains(err.Error(), "is in the workspace") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
