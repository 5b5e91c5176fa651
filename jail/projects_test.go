package jail

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// warmGo lends the jail this machine's build cache, as a user's own would be.
func (s *site) warmGo() {
	s.withTools("go")
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	s.must(err)
	s.Environ = append(s.Environ, "GOCACHE="+strings.TrimSpace(string(cache)), "CGO_ENABLED=0")
}

func TestAGoProjectTestsOnItsOwnLoopback(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.warmGo()
	s.write("go.mod", "module example.com/a\n", "a_test.go", `package a
import ("net/http"; "net/http/httptest"; "testing")
func TestServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if response, err := http.Get(server.URL); err != nil || response.StatusCode != 404 { t.Fatal(err) }
}`)
	s.ok("go test -vet=off ./...")
}

func TestASecondGoBuildIsWarmWithNoCacheOnTheHost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.withTools("go")
	s.write("go.mod", "module example.com/a\n", "a.go", "package a\nfunc A() {}\n")
	s.equal(s.ok("go build -v . 2>&1"), "example.com/a\n")
	s.close()
	s.equal(s.ok("go build -v . 2>&1"), "")
	if _, err := os.Stat(s.path("~/.cache/go-build")); err == nil {
		t.Error("the host got a cache")
	}
}

func TestOrdinaryProjectsBuildAndTestWithoutAnAlert(t *testing.T) {
	for _, project := range []struct {
		name, tools, script string
		files               []string
	}{
		{"Python", "python3", "python3 -m venv --without-pip .venv; .venv/bin/python work.py", []string{"work.py", `
import asyncio, getpass, multiprocessing, time
if __name__ == "__main__":
    for method in "fork", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    asyncio.run(asyncio.to_thread(time.sleep, 0.1))
    getpass.getuser()
    print("works")`}},
		{"Node", "node npm", "npm install --offline --no-audit >&2; npm test --silent", []string{
			"package.json", `{"name": "a", "scripts": {"test": "node test.js"}}`,
			"test.js", `require("fs").promises.readFile("test.js").then(() => process.stdout.write(require("child_process").execSync("echo works")))`}},
		{"Rust", "cargo", "cargo test --offline -q >&2; cargo run --offline -q", []string{
			"Cargo.toml", "[package]\nname = \"a\"\nversion = \"0.1.0\"\n",
			"src/main.rs", `fn main() { std::thread::spawn(|| println!("works")).join().unwrap() } #[test] fn runs() { main() }`}},
		{"Java", "javac java", "javac A.java; java A", []string{"A.java", `
class A { public static void main(String[] a) throws Exception {
	java.net.InetAddress.getLocalHost();
	new java.net.ServerSocket(0).close();
	if (System.getProperty("user.home").equals(System.getenv("HOME"))) System.out.println("works");
} }`}},
		{"C", "make cc", "make -s -j2; tar cf /tmp/a.tar a; tar xf /tmp/a.tar; ./a", []string{
			"Makefile", "CFLAGS = -fsanitize=address\na: a.c\n", "a.c", "#include <stdio.h>\nint main(void) { puts(\"works\"); }\n"}},
		{"Chromium", "chromium", "chromium --headless --no-sandbox --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --no-proxy-server " +
			"--dump-dom file://$PWD/a.html | grep -o works", []string{"a.html", `<script>document.write("wor" + "ks")</script>`}},
	} {
		t.Run(project.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Limits = Limits{Memory: 4 << 30, Processes: 1024}
			s.withTools(strings.Fields(project.tools)...)
			s.write(project.files...)
			if output := s.ok(project.script); !strings.HasSuffix(output, "works\n") {
				t.Errorf("got %q", output)
			}
		})
	}
}
