package loop

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/model"
	"github.com/proofcage/proofcage/loop/policy"
)

// agent is the main agent, which has no name, or a sub-agent.
type agent struct {
	name   string
	role   *policy.Role
	depth  int
	system string
	// tools holds every tool, so that the policy gives the reason for one that
	// the role lacks. The model is told of the offered ones only.
	tools   map[string]tools.Tool
	offered []model.Tool
	// density corrects the estimate of tokens by what the server last counted.
	density float64
}

func (s *Session) newAgent(name string, role *policy.Role, depth int) *agent {
	a := &agent{
		name: name, role: role, depth: depth, tools: map[string]tools.Tool{}, density: 1,
		system: s.redactor.Text(prompt.System(s.config.Workspace, role.Prompt(), s.instructions)),
	}
	limits := s.config.Limits
	all := []tools.Tool{tools.RunCommand(time.Duration(limits.Timeout), time.Duration(limits.MaxTimeout))}
	files := tools.FileOptions{Files: s.box.Files(), Redactor: s.redactor, List: s.store.List, MayRead: role.MayRead}
	if depth == 0 {
		files.Recalled = s.past.files
	}
	all = append(all, tools.FileTools(files)...)
	all = append(all,
		tools.Verify(func(ctx context.Context, grant jail.Grant) (string, error) { return s.verifyForModel(ctx, a, grant) }),
		tools.Job(agentJobs{s, a}),
		tools.FetchURL(s.box),
	)
	if depth < s.config.Delegation.MaxDepth && s.config.Delegation.MaxAgents > 0 {
		all = append(all, tools.Delegate(s.controls.get().policy.Roles(), func(ctx context.Context, role *policy.Role, task string) (string, error) {
			return s.delegate(ctx, a, role, task)
		}))
	}
	for _, tool := range append(all, s.extraTools...) {
		if _, taken := a.tools[tool.Name]; taken {
			s.notice("warning", "two tools are named %s; the second is left out", tool.Name)
			continue
		}
		a.tools[tool.Name] = tool
		if role.MayUse(tool.Name) {
			a.offered = append(a.offered, model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
		}
	}
	return a
}

// plan turns a call into an action, or says what is wrong with it.
func (a *agent) plan(call model.Call) (tools.Action, error) {
	if tool, ok := a.tools[call.Name]; ok {
		return tool.Plan(call.Arguments)
	}
	var names []string
	for _, tool := range a.offered {
		names = append(names, tool.Name)
	}
	return tools.Action{}, fmt.Errorf("unknown tool %.80q; the tools are %s", call.Name, strings.Join(names, ", "))
}

func (a *agent) tokens(request model.Request) int {
	return int(a.density * float64(model.Estimate(request)))
}

// calibrate ignores counts that cannot be right, as when a server cuts a prompt silently.
func (a *agent) calibrate(request model.Request, usage model.Usage) {
	if !usage.Estimated {
		a.density = min(max(float64(usage.Input)/float64(max(model.Estimate(request), 1)), 0.75), 20)
	}
}

// delegate runs a sub-agent to its final reply, on the session's budget and with
// no right that its parent lacks.
func (s *Session) delegate(ctx context.Context, parent *agent, role *policy.Role, task string) (string, error) {
	if limit := s.config.Delegation.MaxAgents; s.delegated >= limit {
		return "", fmt.Errorf("this session has used its %d sub-agents (delegation.max_agents); do the work yourself", limit)
	}
	s.delegated++
	child := s.newAgent(fmt.Sprintf("%s-%d", role.Name(), s.delegated), role.Under(parent.role), parent.depth+1)
	s.log.openConversation(child.name)
	defer s.log.closeConversation(child.name)
	defer s.stopJobs(func(j *command) bool { return j.agent == child })
	s.log.emit(event.Event{Type: event.Prompt, Agent: child.name, Text: task, Content: task})
	report, err := s.converse(ctx, child)
	if err != nil {
		// A spent budget or a dead provider ends the parent's turn too.
		s.interrupt(err)
	}
	return report, err
}
