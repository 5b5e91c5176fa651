package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/config"
)

const (
	mainRole = "main"
	// gitCredential is the name under which a role is given the user's git credentials.
	gitCredential = "git"
)

// builtInRoles can be narrowed by a role of the same name in the config.
func builtInRoles() map[string]config.Role {
	none := []string{}
	return map[string]config.Role{
		"explorer": {
			Description: "Reads and searches the code, changing nothing, and reports what it found.",
			Prompt:      "You explore a code base and change nothing. Answer briefly, with paths and line numbers.",
			Tools:       []string{"read_file", "glob", "grep", commandTool},
			Write:       none, Hosts: none, Credentials: none,
		},
		"reviewer": {
			Description: "Reviews changes for bugs, changing nothing. It can run commands on the read-only workspace.",
			Prompt:      "You review changes and make none. Report real faults, the gravest first, each with its path, its line and why it is wrong.",
			Tools:       []string{"read_file", "glob", "grep", commandTool, "delegate"},
			Write:       none, Hosts: none, Credentials: none,
		},
	}
}

// Role is a row of the authorization matrix. It never changes.
type Role struct {
	name, description, prompt string
	// limits must all allow a thing.
	limits []limit
	// unreadable are the paths that deny rules keep from every role.
	unreadable []pathPattern
	absolute   func(string) string
}

// limit is one definition's rights. A nil list allows everything.
type limit struct {
	config.Role
	read, write []pathPattern
}

func (p *Policy) defineRoles(c config.Config) error {
	builtIn := builtInRoles()
	base := Role{absolute: p.absolute}
	for _, r := range p.rules {
		if r.Decision == string(Deny) && r.Path != "" && r.Command+r.Host == "" && len(r.args) == 0 && r.matchesTool("read_file") {
			base.unreadable = append(base.unreadable, r.path)
		}
	}
	names := slices.Concat([]string{mainRole}, slices.Sorted(maps.Keys(builtIn)), slices.Sorted(maps.Keys(c.Roles)))
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		role, own := base, c.Roles[name]
		role.name = name
		role.description, role.prompt = cmp.Or(own.Description, builtIn[name].Description), cmp.Or(own.Prompt, builtIn[name].Prompt)
		for _, definition := range []config.Role{builtIn[name], own} {
			l, err := p.limitOf(definition, c.Credentials)
			if err != nil {
				return fmt.Errorf("role.%s: %w", name, err)
			}
			role.limits = append(role.limits, l)
		}
		if name == mainRole {
			p.main = &role
		} else {
			p.roles = append(p.roles, role.Under(p.main))
		}
	}
	return nil
}

func (p *Policy) limitOf(definition config.Role, bound []config.Credential) (l limit, err error) {
	for _, name := range definition.Credentials {
		if name != gitCredential && !slices.ContainsFunc(bound, func(c config.Credential) bool { return c.Name == name }) {
			return l, fmt.Errorf("credentials names %q, but no [[credential]] has that name", name)
		}
	}
	l.Role = definition
	if l.read, err = p.pathPatterns(definition.Read); err != nil {
		return l, err
	}
	l.write, err = p.pathPatterns(definition.Write)
	return l, err
}

// pathPatterns returns nil if the globs leave nothing out.
func (p *Policy) pathPatterns(globs []string) (patterns []pathPattern, err error) {
	if globs == nil || slices.Contains(globs, "**") || slices.Contains(globs, ".") {
		return nil, nil
	}
	patterns = make([]pathPattern, len(globs))
	for i, glob := range globs {
		if patterns[i], err = p.pathPattern(glob, false); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Main is the role of the top-level agent.
func (p *Policy) Main() *Role { return p.main }

// Roles are those that an agent can delegate to.
func (p *Policy) Roles() []*Role { return slices.Clone(p.roles) }

// Under returns r with no more rights than parent.
func (r *Role) Under(parent *Role) *Role {
	child := *r
	child.limits = slices.Concat(r.limits, parent.limits)
	return &child
}

// Name is the role's name in the config.
func (r *Role) Name() string { return r.name }

// Description tells a delegating model what the role is for.
func (r *Role) Description() string { return r.description }

// Prompt instructs an agent in the role.
func (r *Role) Prompt() string { return r.prompt }

func (r *Role) all(allows func(limit) bool) bool {
	return !slices.ContainsFunc(r.limits, func(l limit) bool { return !allows(l) })
}

// MayUse reports whether the role has a tool. A command sees the whole
// workspace, so a role that may read only a part of it runs none.
func (r *Role) MayUse(tool string) bool {
	if (tool == commandTool || tool == "job") && !r.readsAnywhere() {
		return false
	}
	return r.all(func(l limit) bool {
		return l.Tools == nil || slices.ContainsFunc(l.Tools, func(pattern string) bool { return wildcard(pattern, tool) })
	})
}

// MayRead reports whether the role, and the deny rules, let a workspace-relative path be read.
func (r *Role) MayRead(path string) bool {
	return r.reads(path) && !anyPathMatches(r.unreadable, r.absolute(path))
}

func (r *Role) reads(path string) bool {
	return r.all(func(l limit) bool { return l.read == nil || anyPathMatches(l.read, r.absolute(path)) })
}

func (r *Role) mayWrite(path string) bool {
	return r.all(func(l limit) bool { return l.write == nil || anyPathMatches(l.write, r.absolute(path)) })
}

func (r *Role) readsAnywhere() bool { return r.all(func(l limit) bool { return l.read == nil }) }

func (r *Role) writesAnywhere() bool { return r.all(func(l limit) bool { return l.write == nil }) }

func anyPathMatches(patterns []pathPattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p pathPattern) bool { return p.matches(name) })
}

// mayReach reports whether the role may ever connect to host:port.
func (r *Role) mayReach(hostPort string) bool {
	return r.all(func(l limit) bool { return l.Hosts == nil || anyHostCovers(l.Hosts, hostPort) })
}

// MayUseCredential reports whether the proxy may add a bound credential for the role.
func (r *Role) MayUseCredential(name string) bool {
	return r.all(func(l limit) bool { return l.Credentials == nil || slices.Contains(l.Credentials, name) })
}

// HostLimits returns, for a jail.Grant, the hosts to which a role is confined,
// if it is, and those that deny rules refuse.
func (p *Policy) HostLimits(role *Role) (confined bool, within, deny []string) {
	role = cmp.Or(role, p.main)
	for _, l := range role.limits {
		confined = confined || l.Hosts != nil
		for _, pattern := range l.Hosts {
			if role.mayReach(pattern) && !slices.Contains(within, pattern) {
				within = append(within, pattern)
			}
		}
	}
	for _, r := range p.rules {
		if r.Decision == string(Deny) && r.Host != "" && r.Command+r.Path == "" && len(r.args) == 0 && r.matchesTool(commandTool) {
			deny = append(deny, r.Host)
		}
	}
	return confined, within, deny
}

func (r *Role) describe() string {
	var parts []string
	for _, l := range r.limits {
		labels := []string{"tools", "read", "write", "hosts", "credentials"}
		for i, list := range [][]string{l.Tools, l.Read, l.Write, l.Hosts, l.Credentials} {
			if list != nil {
				parts = append(parts, labels[i]+" "+cmp.Or(strings.Join(list, ", "), "none"))
			}
		}
	}
	return r.name + ": " + cmp.Or(strings.Join(parts, "; "), "no limits of its own")
}
