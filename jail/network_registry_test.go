package jail

import (
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// TestPackageManagersWorkThroughTheProxy contacts the registries that this
// machine's tools are set up for, so it runs only when asked to.
func TestPackageManagersWorkThroughTheProxy(t *testing.T) {
	if os.Getenv("PROOFCAGE_TEST_REGISTRIES") == "" {
		t.Skip("set PROOFCAGE_TEST_REGISTRIES=1 to download from this machine's package registries")
	}
	for tool, script := range map[string]string{
		"go":      `printf 'module example.com/x\nrequire golang.org/x/sync v0.10.0\n' > go.mod; GOMODCACHE=/tmp/modules go mod download`,
		"python3": "test -d .venv || python3 -m venv .venv; .venv/bin/pip install --no-cache-dir --retries 0 six && .venv/bin/python -c 'import six'",
		"npm":     `echo {} > package.json; npm install --cache /tmp/npm --fetch-retries 0 --no-audit is-number && node -e 'require("is-number")'`,
		"cargo":   `test -d x || { cargo new -q --vcs none x; echo 'itoa = "1"' >> x/Cargo.toml; }; cd x; CARGO_NET_RETRY=0 cargo fetch`,
		"mvn": `echo '<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>x</artifactId><version>1</version></project>' > pom.xml
			mvn -q -B -U -Dmaven.repo.local=/tmp/maven clean`,
	} {
		t.Run(tool, func(t *testing.T) {
			s := newSite(t)
			s.withTools(tool)
			s.Home, s.Environ = os.Getenv("HOME"), os.Environ()

			// The tool itself tells which hosts it is set up for.
			var mutex sync.Mutex
			var hosts []string
			note := func(r Request) {
				mutex.Lock()
				defer mutex.Unlock()
				if !r.Allowed && !slices.Contains(hosts, r.Address) {
					hosts = append(hosts, r.Address)
				}
			}
			r := s.runWith(Grant{OnRequest: note}, script)
			if r.Status != StatusPermissionDenied || *r.SecurityAlert != AlertNetwork || len(hosts) == 0 {
				t.Fatalf("without the grant: %+v", r)
			}

			// A registry may be a mirror at a private address, which takes an entry of its own.
			for _, address := range hosts {
				host, port, _ := net.SplitHostPort(address)
				found, _ := net.LookupIP(host)
				for _, ip := range found {
					s.Network.Allow = append(s.Network.Allow, net.JoinHostPort(ip.String(), port))
				}
			}
			s.close()
			// With a second command running, a tool must send its token to get the grant.
			s.start("sleep 600", Spec{})
			s.quiet(s.runWith(Grant{Public: true}, script))
			t.Log("blocked without the grant, and reached with it:", strings.Join(hosts, " "))
		})
	}
}
