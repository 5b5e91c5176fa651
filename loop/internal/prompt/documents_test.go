package prompt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proofcage/proofcage/jail"
)

func TestInstructionsComeFromTheUserThenFromTheRootDown(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"AGENTS.md": "above the repository", "home/key": "a fake key", "config/AGENTS.md": "user",
		"repo/.git/HEAD": "", "repo/AGENTS.md": "root", "repo/CLAUDE.md": "shadowed", "repo/a/CLAUDE.md": "middle",
		"repo/a/b/c/d/AGENTS.md": "workspace", "repo/a/b/c/AGENTS.md": strings.Repeat("x", maxDocument+1),
	} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(root, "home/key"), filepath.Join(root, "repo/a/b/AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	workspace := filepath.Join(root, "repo/a/b/c/d")
	files, closer, err := jail.OpenFiles(jail.Options{
		Workspace: workspace, Home: filepath.Join(root, "home"), StateDir: filepath.Join(root, "state"), CacheDir: filepath.Join(root, "cache"),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer closer.Close()

	docs, problems := Instructions(filepath.Join(root, "config"), workspace, files)
	var texts []string
	for _, doc := range docs {
		texts = append(texts, doc.Text)
	}
	if got := strings.Join(texts, ", "); got != "user, root, middle, workspace" {
		t.Errorf("read %.200s", got)
	}
	if len(problems) != 2 || !strings.Contains(problems[0].Error(), "links to") || !strings.Contains(problems[1].Error(), "128 KiB") {
		t.Errorf("problems: %v", problems)
	}
}

func TestTextIsReadAsEditorsSaveIt(t *testing.T) {
	for _, saved := range []string{"é\nb", "\xef\xbb\xbfé\r\nb", "\xe9\rb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b"} {
		if text, err := Decode([]byte(saved)); text != "é\nb" || err != nil {
			t.Errorf("%q gave %q, %v", saved, text, err)
		}
	}
	if _, err := Decode([]byte("ELF\x00\x01")); err == nil {
		t.Error("a binary file was taken for text")
	}
}

func FuzzPromptFile(f *testing.F) {
	f.Add([]byte("---\r\ndescription: \"x\"\r\n---\r\nDo $ARGUMENTS"), " now")
	f.Add([]byte("\xff\xfe-\x00"), "")
	f.Fuzz(func(t *testing.T, saved []byte, args string) {
		text, err := Decode(saved)
		if err != nil {
			return
		}
		description, body := splitFrontMatter(text)
		if !utf8.ValidString(text) || strings.Contains(description, "\n") || !strings.Contains(text, body) {
			t.Errorf("%q gave %q and %q", text, description, body)
		}
		expanded := Commands{bodies: map[string]string{"x": body}}.Expand("/x " + args)
		if !strings.Contains(expanded, strings.TrimSpace(args)) {
			t.Errorf("%q lost its arguments %q", expanded, args)
		}
	})
}
