package view

import (
	"slices"
	"strings"
	"testing"
)

var settingsCases = []struct {
	clean      func(string) (string, []string)
	text, want string
}{
	{cleanSettings, "@a:registry=https://example.com/@a/\r\n//example.com:8443/:_authToken=SECRET\r\nproxy=http://example.com\r\n", "@a:registry=https://example.com/@a/\r\n"},
	{cleanSettings, "# _auth=SECRET\n_password = \"SECRET\"\nalways-auth=true\n", "always-auth=true\n"},
	{cleanSettings, "[global]\nextra-index-url =\n  https://SECRET@example.com/a\n  https://example.com/b?token=SECRET\n",
		"[global]\nextra-index-url =\n  https://example.com/a\n  https://example.com/b\n"},
	{cleanSettings, "GOPROXY=https://a:SECRET@example.com,https://b:SECRET@example.org|direct\nGOPRIVATE=example.com\n",
		"GOPROXY=https://example.com,https://example.org|direct\nGOPRIVATE=example.com\n"},
	{cleanSettings, "[registries.a]\ntoken = \"SECRET\"\nindex = \"sparse+https://example.com/\"\n[registries]\nb = { token = \"SECRET\" }\n",
		"[registries.a]\nindex = \"sparse+https://example.com/\"\n[registries]\n"},
	{cleanSettings, "npmScopes:\n  a:\n    npmAuthToken: SECRET\n    npmRegistryServer: \"https://example.com\"\n", "npmScopes:\n  a:\n    npmRegistryServer: \"https://example.com\"\n"},
	{cleanSettings, "\"//example.com/:_authToken\" \"SECRET\"\nregistry \"https://example.com\"\n", "registry \"https://example.com\"\n"},
	{cleanNetrc, "machine example.com login me password SECRET", ""},
	{cleanXML, "<settings><!-- SECRET --><servers><server><password>SECRET</password></server></servers><offline/><url>https://a:SECRET@example.com</url></settings>",
		"<settings><offline/><url>https://example.com</url></settings>"},
	{cleanEnvFile, "export PORT=80 # web\r\nDEBUG='true'\nDB_PASS=1234\nURL=postgres://a:SECRET@db\nKEY=\"a\nB=1\nSECRET\"\nOTHER=SECRET\n",
		"PORT=80\nDEBUG=true\n# DB_PASS is hidden\n# URL is hidden\n# KEY is hidden\n# OTHER is hidden\n"},
}

func TestCopiesKeepSettingsAndLoseSecrets(t *testing.T) {
	for _, c := range settingsCases {
		got, secrets := c.clean(c.text)
		if strings.HasPrefix(got, "# proofcage") {
			_, got, _ = strings.Cut(got, "\n")
		}
		if got != c.want || !slices.Contains(secrets, "SECRET") {
			t.Errorf("%q:\ngot  %q with %q\nwant %q", c.text, got, secrets, c.want)
		}
	}
}

func FuzzCopies(f *testing.F) {
	for _, c := range settingsCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, before string) {
		const secret = "hunter2-hunter2"
		if strings.Contains(before, secret) {
			return
		}
		for _, c := range []struct {
			clean func(string) (string, []string)
			line  string
		}{{cleanSettings, "\ntoken=" + secret}, {cleanEnvFile, "\nA=" + secret}, {cleanNetrc, " password " + secret}} {
			if got, _ := c.clean(before + c.line); strings.Contains(got, secret) {
				t.Errorf("%q kept the secret", before+c.line)
			}
		}
		if got, _ := cleanXML(before); len(got) > len(before)+len("<settings/>\n") {
			t.Errorf("%q grew", before)
		}
	})
}
