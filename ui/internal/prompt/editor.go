package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/ui/internal/pane"
)

// openEditor hands the draft to the operator's editor. The editor runs outside
// the jail, so it starts in a private folder and with no part of the workspace on
// its PATH: jailed code can write there.
func (p *Pane) openEditor() {
	editor := cmp.Or(p.env.Getenv("VISUAL"), p.env.Getenv("EDITOR"), "vi")
	dir, err := os.MkdirTemp("", "proofcage-prompt-")
	file := filepath.Join(dir, "prompt.md")
	if err == nil {
		err = os.WriteFile(file, []byte(p.field.Value()), 0o600)
	}
	if err != nil {
		p.env.Flash("Cannot write the draft for the editor: " + err.Error())
		return
	}
	command := exec.Command("/bin/sh", "-c", editor+` "$1"`, "sh", file)
	command.Dir = dir
	command.Env = append(slices.Clip(p.env.Environ), "PATH="+pathOutside(p.env.Getenv("PATH"), p.env.State.Setup.Workspace))
	p.env.Run(tea.ExecProcess(command, func(runErr error) tea.Msg {
		text, readErr := os.ReadFile(file)
		return pane.Then(func() {
			if err := errors.Join(runErr, readErr); err != nil {
				p.env.Flash(fmt.Sprintf("%s failed (%v). Check $VISUAL or $EDITOR.", editor, err))
			} else if !p.replace(string(text)) {
				p.env.Flash("Too long for the prompt. It is kept in " + file)
				return
			}
			_ = os.RemoveAll(dir)
		})
	}))
}

func (p *Pane) replace(text string) bool {
	field := pane.NewField(p.env, maxRows)
	if !field.Paste(strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")) {
		return false
	}
	p.field, p.menu = field, menu{}
	return true
}

func pathOutside(path, workspace string) string {
	inside := func(dir string) bool { return workspace != "" && strings.HasPrefix(dir+"/", workspace+"/") }
	return strings.Join(slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || inside(dir) || inside(resolved)
	}), ":")
}
