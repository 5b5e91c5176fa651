package dashboard

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/pager"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
	"github.com/proofcage/proofcage/ui/internal/timeline"
)

// send acts on a finished prompt, and reports whether it could.
func (m *Model) send(text string) bool {
	m.conversation.Follow()
	if command, ok := strings.CutPrefix(text, "!"); ok {
		if command = strings.TrimSpace(command); command != "" {
			m.env.Submit(event.Op{Kind: event.OpShell, Text: command})
			if m.env.Busy() {
				m.env.Flash("Your command runs when the work under way has ended.")
			}
		}
		return command != ""
	}
	word := strings.Fields(text)[0]
	// A message may well begin with a path, such as /etc/hosts.
	if name, ok := strings.CutPrefix(word, "/"); ok && !strings.Contains(name, "/") {
		commands := keys.Commands()
		if i := slices.IndexFunc(commands, func(c keys.Command) bool { return c.Name == name }); i >= 0 {
			return m.run(commands[i], strings.TrimSpace(text[len(word):]))
		}
		if !slices.ContainsFunc(m.env.Session.Commands(), func(c event.Command) bool { return c.Name == name }) {
			m.env.Flash("There is no command " + word + ". /help lists them.")
			return false
		}
	}
	m.env.Submit(event.Op{Kind: event.OpPrompt, Text: text})
	return true
}

func (m *Model) run(c keys.Command, argument string) bool {
	env := m.env
	if (argument == "") != (c.Argument == "") && !strings.HasPrefix(c.Argument, "[") {
		env.Flash("Usage: " + c.Usage())
		return false
	}
	switch c.Name {
	case "help":
		openHelp(env)
	case "diff":
		pager.LoadDiff(env, "Changes in this session", env.State.StartTree, env.State.Tree)
	case "timeline":
		timeline.Open(env)
	case "mode":
		if argument == "" {
			m.nextMode()
		} else {
			env.Submit(event.Op{Kind: event.OpMode, Text: argument})
		}
	case "permissions":
		openPermissions(env)
	case "status":
		m.header.OpenPage()
	case "copy":
		if reply := m.conversation.LastReply(); reply != "" {
			env.Copy(reply)
		} else {
			env.Flash("The model has not replied yet.")
		}
	case "mouse":
		if m.mouseOff = !m.mouseOff; m.mouseOff {
			env.Flash("The mouse now selects text. /mouse makes it scroll again.")
		} else {
			env.Flash("The mouse now scrolls. Hold Shift to select text.")
		}
	case "new", "quit":
		m.New = c.Name == "new"
		env.Run(tea.Quit)
	default:
		env.Compacting = env.Compacting || c.Op.Kind == event.OpCompact
		env.Submit(event.Op{Kind: c.Op.Kind, Text: argument})
	}
	return true
}

func (m *Model) nextMode() {
	modes := []string{"pair", "strict", "plan"}
	m.modeAsked = modes[(slices.Index(modes, cmp.Or(m.modeAsked, m.env.State.Setup.Mode))+1)%len(modes)]
	m.env.Submit(event.Op{Kind: event.OpMode, Text: m.modeAsked})
}

func openPermissions(env *pane.Env) {
	pager.Load(env, "Permissions", func() (pager.Source, string, error) {
		text := strings.Join(env.Session.Permissions(), "\n")
		return func(t *paint.Theme, width int) []string { return paint.Prose(t.Plain, text, width) }, text, nil
	})
}

func openHelp(env *pane.Env) {
	env.Open(pager.New(env, "Help", func(t *paint.Theme, width int) (out []string) {
		const column = 26
		row := func(name, help string) []string {
			return paint.Hang(t.Bold(paint.Fit(name, column)), paint.Prose(t.Plain, help, width-column))
		}
		for i, group := range keys.Groups() {
			var rows []string
			for _, b := range group.Bindings {
				names := strings.Fields(b.Keys)
				rows = append(rows, row(strings.Join(names[:min(len(names), 2)], ", "), b.Help)...)
			}
			out = append(out, t.Section(group.Title, rows)...)
			if i == 1 {
				rows = nil
				for _, c := range keys.Commands() {
					rows = append(rows, row(c.Usage(), c.Help)...)
				}
				out = append(out, t.Section("Commands", rows)...)
			}
		}
		return out[1:]
	}))
}
