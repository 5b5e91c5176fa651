package loop

import (
	"context"
	"sync"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/policy"
)

// rights are what the policy and the operator gave one call.
type rights struct {
	policy.Decision
	// host is a host:port that the decision already covers.
	host string
}

// roleGrant is what every command of a role may reach, with nobody asked.
func roleGrant(c config.Config, rules *policy.Policy, role *policy.Role) jail.Grant {
	grant := jail.Grant{Role: role.Name()}
	grant.Confined, grant.Within, grant.Deny = rules.HostLimits(role)
	for _, credential := range c.Credentials {
		if role.MayUseCredential(credential.Name) {
			grant.Credentials = append(grant.Credentials, credential.Name)
		}
	}
	return grant
}

// grant builds one call's way to the network.
func (s *Session) grant(a *agent, callID string, given rights) jail.Grant {
	grant := roleGrant(s.config, s.controls.get().policy, a.role)
	grant.Public, grant.Git = given.Network, given.GitCredentials
	grant.OnRequest = func(r jail.Request) {
		s.log.emit(event.Event{Type: event.Connected, Agent: a.name, CallID: callID, Request: new(event.Request(r))})
	}

	// A package manager opens many connections at once. They get one question
	// for each host, and its answer holds for the rest of the call.
	var mu sync.Mutex
	answers := map[string]bool{given.host: given.host != ""}
	grant.Ask = func(ctx context.Context, address string) bool {
		mu.Lock()
		defer mu.Unlock()
		allowed, known := answers[address]
		if !known && ctx.Err() == nil {
			if allowed = s.allowHost(ctx, a, callID, address); ctx.Err() == nil {
				answers[address] = allowed
			}
		}
		return allowed
	}
	return grant
}

func (s *Session) allowHost(ctx context.Context, a *agent, callID, address string) bool {
	decision := s.decide(a, policy.Request{Host: address})
	if decision.Verdict != policy.Ask {
		return decision.Verdict == policy.Allow
	}
	ask := askAbout(event.AskHost, decision)
	ask.Subject, ask.Grants = address, []string{"The running command can exchange data with " + address + ". Its clock is paused until you answer."}
	answer := s.ask(ctx, a, callID, ask, nil)
	s.remember(answer.Choice, decision.Scope)
	if answer.Choice == event.Deny && answer.Text != "" {
		s.feedback(a, "", "The operator refused "+address+": "+answer.Text)
	}
	return answer.Choice != event.Deny
}
