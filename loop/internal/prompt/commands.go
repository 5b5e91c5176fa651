package prompt

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
)

const (
	projectCommands = ".proofcage/commands"
	maxCommands     = 256
)

// Commands are the Markdown prompt files that serve as slash commands.
type Commands struct {
	list   []event.Command
	bodies map[string]string
}

// LoadCommands reads the user's prompt files, then the project's. The user's win,
// so that a repository cannot change what a familiar command says.
func LoadCommands(configDir string, files jail.Files) (Commands, []error) {
	c := Commands{bodies: map[string]string{}}
	own, _ := os.ReadDir(filepath.Join(configDir, "commands")) // most users have none
	problems := c.load(own, filepath.Join(configDir, "commands"), onHost("", 0))
	project, _ := fs.ReadDir(files, projectCommands)
	problems = append(problems, c.load(project, projectCommands, inWorkspace(files))...)
	slices.SortFunc(c.list, func(a, b event.Command) int { return cmp.Compare(a.Name, b.Name) })
	return c, problems
}

func (c *Commands) load(entries []fs.DirEntry, dir string, open opener) (problems []error) {
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".md")
		name = strings.Join(strings.Fields(name), "-")
		if _, taken := c.bodies[name]; !ok || taken || name == "" {
			continue
		}
		if len(c.list) == maxCommands {
			return append(problems, fmt.Errorf("%s has more than %d prompt files; the rest are left out", dir, maxCommands))
		}
		path := filepath.Join(dir, entry.Name())
		text, err := readText(open, path, maxDocument)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s is left out: %w", path, err))
			continue
		}
		description, body := splitFrontMatter(text)
		c.list, c.bodies[name] = append(c.list, event.Command{Name: name, Description: description}), body
	}
	return problems
}

// splitFrontMatter takes the description from a leading "---" block, or else
// from the body's first line.
func splitFrontMatter(text string) (description, body string) {
	body = strings.TrimSpace(text)
	if rest, ok := strings.CutPrefix(body, "---\n"); ok {
		if header, after, closed := strings.Cut(rest+"\n", "\n---\n"); closed {
			body = strings.TrimSpace(after)
			for line := range strings.Lines(header) {
				if value, ok := strings.CutPrefix(line, "description:"); ok {
					return strings.Trim(value, " \t\n\"'"), body
				}
			}
		}
	}
	first, _, _ := strings.Cut(body, "\n")
	return strings.TrimLeft(first, "# "), body
}

// List returns the commands by name.
func (c Commands) List() []event.Command { return slices.Clone(c.list) }

// Expand replaces "/NAME ARGS" with that prompt file. ARGS stand in for
// $ARGUMENTS, or follow the text. Any other message is returned as it is.
func (c Commands) Expand(message string) string {
	words := strings.Fields(message)
	if len(words) == 0 || !strings.HasPrefix(words[0], "/") {
		return message
	}
	body, ok := c.bodies[words[0][1:]]
	if !ok {
		return message
	}
	args := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(message), words[0]))
	if strings.Contains(body, "$ARGUMENTS") {
		return strings.ReplaceAll(body, "$ARGUMENTS", args)
	}
	return strings.TrimSpace(body + "\n\n" + args)
}
