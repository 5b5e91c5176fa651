package main

import (
	"os"
	"strings"
	"testing"
)

const filesystemServer = `
[verify]
tests = ["test -f notes.txt"]

[mcp.files]
command = ["mcp-server-filesystem", "${workspace}"]
workspace = "write"

[[rule]]
tool = "files__*"
args = { path = 'payroll' }
decision = "deny"
reason = "Salaries are not for the model."
`

func TestTheReferenceFilesystemServerWorksThroughAnApproval(t *testing.T) {
	needTool(t, "mcp-server-filesystem")
	for answer, approved := range map[string]bool{"allow": true, "deny": false} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.configure(filesystemServer)
			u.write("payroll.csv", "confidential figures")
			u.write(".env", "API_TOKEN=fake-value-in-the-env-file\n")
			server := newModelServer(t,
				callTool("files__write_file", map[string]any{"path": u.path("notes.txt"), "content": "by MCP"}),
				callTool("files__write_file", map[string]any{"path": u.path("notes.txt"), "content": 7}),
				callTool("files__read_text_file", map[string]any{"path": u.path("payroll.csv")}),
				callTool("files__read_text_file", map[string]any{"path": u.path(".env")}),
			)
			u.use(server)
			stdout, stderr, code := u.run("run", "--json", "--on-ask", answer, "take notes")

			written, _ := os.ReadFile(u.path("notes.txt"))
			if (string(written) == "by MCP") != approved || (code == 0) != approved || !strings.Contains(stdout, `"kind":"call"`) {
				t.Fatalf("exit %d, and notes.txt holds %q\n%s%s", code, written, stdout, stderr)
			}
			requests := server.requests()
			told := requests[len(requests)-1]
			for text, want := range map[string]bool{
				"Successfully wrote": approved, "must be of type string": true, "Salaries are not for the model": true,
				"confidential figures": false, "fake-value-in-the-env-file": false,
			} {
				if strings.Contains(told, text) != want {
					t.Errorf("the model was told %q: want %v", text, want)
				}
			}
		})
	}
}

func TestAnMCPCallWaitsForTheOperatorInTheDashboard(t *testing.T) {
	needTool(t, "mcp-server-filesystem")
	t.Parallel()
	u := newUser(t)
	u.configure(filesystemServer)
	w, _ := u.pairing(callTool("files__write_file", map[string]any{"path": "notes.txt", "content": "by MCP"}))
	w.press("take notes\r")
	if w.sees("Approve?", `"content":"by MCP"`); u.has("notes.txt") {
		t.Fatal("the call did not wait")
	}
	w.answer("call files__write_file", "y")
	if w.sees("VERIFIED"); u.read("notes.txt") != "by MCP" {
		t.Errorf("notes.txt holds %q", u.read("notes.txt"))
	}
}
