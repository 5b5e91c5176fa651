package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/proofcage/proofcage/config"
)

func withRoles(t *testing.T, roles map[string]config.Role) (*Policy, map[string]*Role) {
	c := testConfig()
	c.Roles, c.Credentials = roles, []config.Credential{{Name: "api"}, {Name: "billing"}}
	p := compiled(t, c)
	byName := map[string]*Role{}
	for _, role := range p.Roles() {
		byName[role.Name()] = role
	}
	return p, byName
}

func TestBuiltInRolesChangeNothingEvenIfTheConfigSaysSo(t *testing.T) {
	wide := config.Role{Tools: []string{"*"}, Write: []string{"**"}, Hosts: []string{"*"}, Credentials: []string{"api", "git"}}
	p, roles := withRoles(t, map[string]config.Role{"explorer": wide})
	for _, role := range []*Role{roles["explorer"], roles["reviewer"]} {
		expectCall(t, p, role, Allow, read("a"), run("git log | head"))
		expectCall(t, p, role, Deny, edit("a"), run("echo > a"), run("git commit"), run("git ls-remote"), online("curl x"), query("{}"), Request{Host: "example.com:443"})
		if !p.Decide(config.ModePair, role, run("make")).ReadOnly || role.MayUseCredential("api") || role.Description() == "" || role.Prompt() == "" {
			t.Errorf("%s has rights that it should not, or no description", role.Name())
		}
	}
}

func TestEveryCallIsHeldToItsRolesRow(t *testing.T) {
	p, roles := withRoles(t, map[string]config.Role{
		"docs":  {Read: []string{"docs", "*.md"}, Write: []string{"docs/**"}},
		"tests": {Write: []string{"*_test.go"}},
		"api":   {Tools: []string{"fetch_url", "db__*", "run_command"}, Hosts: []string{"api.example.com"}, Credentials: []string{"api"}},
	})
	expectCall(t, p, roles["docs"], Allow, read("README.md"), edit("docs/a.txt"), Request{Tool: "grep", Reads: []string{"."}})
	expectCall(t, p, roles["docs"], Deny, read("main.go"), edit("README.md"), run("cat main.go"), Request{Tool: "custom", Acts: true})
	expectCall(t, p, roles["api"], Ask, query("{}"), Request{Host: "api.example.com:443"})
	expectCall(t, p, roles["api"], Deny, read("a"), Request{Host: "example.com:443"}, run("git push"))
	if roles["docs"].MayRead("main.go") || !roles["api"].MayUseCredential("api") || roles["api"].MayUseCredential("billing") {
		t.Error("a role reads, or uses a credential, against its row")
	}
	if !p.Decide(config.ModePair, roles["tests"], run("python fix.py")).ReadOnly {
		t.Error("a command may write where its role may not")
	}
}

func TestASubAgentNeverHasMoreRightsThanItsParent(t *testing.T) {
	p, roles := withRoles(t, map[string]config.Role{
		"main":   {Credentials: []string{"api"}},
		"parent": {Tools: []string{"edit_file"}, Write: []string{"src"}, Hosts: []string{"*.example.com", "example.org"}},
		"child":  {Write: []string{"*.go"}, Hosts: []string{"a.example.com", "example.net"}, Credentials: []string{"billing"}},
	})
	child := roles["child"].Under(roles["parent"])
	expectCall(t, p, child, Allow, edit("src/a.go"))
	expectCall(t, p, child, Deny, edit("a.go"), edit("src/a.py"), read("src/a.go"))
	confined, within, _ := p.HostLimits(child)
	if !confined || !slices.Equal(within, []string{"a.example.com"}) || child.MayUseCredential("billing") || child.MayUseCredential("api") {
		t.Errorf("confined %v to %v, or it has a credential", confined, within)
	}
}

func TestARoleThatNamesAnUnknownCredentialIsRefused(t *testing.T) {
	c := testConfig()
	c.Roles = map[string]config.Role{"x": {Credentials: []string{"absent"}}}
	if _, err := New(c); err == nil || !strings.Contains(err.Error(), `role.x: credentials names "absent"`) {
		t.Error(err)
	}
}
