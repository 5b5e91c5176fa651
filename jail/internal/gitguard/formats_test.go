package gitguard

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", script)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func listed(list settings) (text string) {
	for _, s := range list {
		text += s.key + "\n" + s.value + "\x00"
	}
	return text
}

const awkwardConfig = "\ufeff; note\r\n[Core] HooksPath = \" a\"b ; why\r\n[remote \"o.\\\"x\"]\n\turl = one\\\n two\\t#\n[a.B]\nc=\n[include]path=\"x;y\""

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	dir := t.TempDir()
	list, err := parseConfig(awkwardConfig)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{awkwardConfig, string(list.format())} {
		if err := os.WriteFile(filepath.Join(dir, "config"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if want := shell(t, dir, "git config -z -l -f config"); listed(list) != want {
			t.Errorf("got %q, git has %q", listed(list), want)
		}
	}
}

func TestNoValueCanSmuggleInAnotherSetting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := "branch." + rapid.StringMatching(`[a."\\\] ]{1,6}`).Draw(t, "branch") + ".description"
		value := rapid.StringMatching(`[a"\\\[\]=#; \n\r\t]{0,20}`).Draw(t, "value")
		before := rapid.SampledFrom([]string{"", awkwardConfig, "[a]\nb = c\\", "[a]\nb = c\\\n"}).Draw(t, "before")
		old, _ := parseConfig(before)
		text, err := apply(before, map[string][]string{key: {value}})
		if got, _ := parseConfig(text); err != nil || listed(got) != listed(append(old, setting{key: key, value: value})) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}

func TestTrackedReadsEveryKindOfIndex(t *testing.T) {
	for _, row := range [][2]string{{"", "--index-version 2"}, {"", "--index-version 4"}, {"", "--split-index"}, {"--object-format=sha256", "--index-version 4"}} {
		dir := t.TempDir()
		long := strings.Repeat("d", 200) + "/.env"
		shell(t, dir, "git init -q "+row[0]+"; mkdir $(dirname "+long+"); touch .env "+long+" intended other z; git add .env z "+long+"; git add -N intended; git update-index "+row[1])
		repo, err := Open(Options{Workspace: dir})
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]bool{".env": true, long: true, "z": true, "other": false, "intended": false} {
			if repo.Tracked(filepath.Join(dir, name)) != want {
				t.Errorf("%v: Tracked(%.20s) = %v", row, name, !want)
			}
		}
	}
}

func TestTheIdentityFollowsConditionalIncludesAndCarriesNoSecret(t *testing.T) {
	home := t.TempDir()
	shell(t, home, `git init -q work/x; git config --global user.email home@example.com; git config -f work.inc user.email work@example.com
		git config --global 'includeIf.gitdir:~/work/.path' work.inc; git config -f work.inc include.path work.inc
		git config --global github.token fake-secret; git config --global url.https://a:fake-secret@example.com/.insteadOf https://example.com/`)
	for workspace, want := range map[string]string{"work/x": "work@example.com", "play": "home@example.com"} {
		repo, err := Open(Options{Workspace: filepath.Join(home, workspace), Home: home})
		if err != nil {
			t.Fatal(err)
		}
		text := string(repo.HomeFiles(nil)[".gitconfig"])
		if list, _ := parseConfig(text); list.get("user.email") != want || strings.Contains(text, "fake-secret") {
			t.Errorf("%s has\n%s", workspace, text)
		}
	}
}

func TestAStoredManifestStillOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/manifest-v1")
	m := parseManifest(string(data))
	if err != nil || len(m) != 4 || !slices.Equal(m.gitDirs(), []string{"."}) ||
		m["HEAD"] != (fileState{roleState, 1700000000000000000, 21}) || m["objects/pack/a b.pack"].role != roleLarge {
		t.Errorf("got %v, %v", m, err)
	}
}

func FuzzFormats(f *testing.F) {
	f.Add(awkwardConfig)
	f.Add("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x00", 63) + "a\x00")
	f.Fuzz(func(t *testing.T, text string) {
		parseIndex([]byte(text), 20)
		parsePackedRefs(text)
		list, err := parseConfig(text)
		if err != nil {
			return
		}
		if again, err := parseConfig(string(list.format())); err != nil || listed(again) != listed(list) {
			t.Errorf("%q came back as %q: %v", listed(list), listed(again), err)
		}
	})
}
