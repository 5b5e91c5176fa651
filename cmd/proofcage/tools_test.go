package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const countWords = `package main

import ("encoding/json"; "fmt"; "os"; "strings")

func main() {
	var args struct{ Path string }
	json.NewDecoder(os.Stdin).Decode(&args)
	text, err := os.ReadFile(args.Path)
	fmt.Println(len(strings.Fields(string(text))), "words", err)
}
`

func TestACustomToolRunsItsModuleOnTheWorkspace(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write(filepath.Join(u.home, "count.go"), countWords)
	build := exec.Command("go", "build", "-o", "count.wasm", "count.go")
	build.Dir, build.Env = u.home, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	u.configure(`[[tool]]
name = "count_words"
module = "~/count.wasm"
schema = '{"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}'`)
	u.write("poem.txt", "one two three")
	server := newModelServer(t, callTool("count_words", map[string]any{"path": "poem.txt"}))
	u.use(server)
	stdout, stderr, _ := u.run("run", "--on-ask", "allow", "count")
	if requests := server.requests(); len(requests) < 2 || !strings.Contains(requests[1], "3 words") {
		t.Errorf("the model was not told the count:\n%s%s", stdout, stderr)
	}
}

func TestFetchURLReachesOnlyWhatTheNetworkRulesAllow(t *testing.T) {
	t.Parallel()
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	docs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
		fmt.Fprint(w, "<html><h1>The manual</h1>")
	}))
	defer docs.Close()

	u := newUser(t)
	u.configure(fmt.Sprintf("[network]\nallow = [%q]", docs.Listener.Addr()))
	fetch := func(url string) reply { return callTool("fetch_url", map[string]any{"url": url}) }
	server := newModelServer(t, fetch(docs.URL), fetch(docs.URL+"/moved"), fetch(other.URL))
	u.use(server)
	stdout, stderr, _ := u.run("run", "--json", "read the manual")
	if requests := server.requests(); len(requests) < 4 || !strings.Contains(requests[1], "# The manual") || strayed.Load() || !strings.Contains(stdout, "NETWORK_BLOCKED") {
		t.Errorf("the other host was reached: %v\n%s%s", strayed.Load(), stdout, stderr)
	}
}
