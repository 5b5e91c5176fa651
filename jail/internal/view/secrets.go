package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stores hold keys and credentials. The home is empty anyway: these get a
// tripwire where they exist, and a mask if they lie in something that is shown.
// Files that ordinary tools open unasked, as libpq does ~/.pgpass, do not belong here.
var stores = [...]place{
	// Keys
	inHome(".ssh"), {"GNUPGHOME", ".gnupg", ""}, inHome(".password-store"), inData("keyrings"), inConfig("sops"),
	// Clouds and clusters
	inHome(".aws"), inHome(".azure"), inConfig("gcloud"), inHome(".kube"), inHome(".oci"), inConfig("doctl"),
	inHome(".terraform.d/credentials.tfrc.json"), inHome(".vault-token"), inHome(".s3cfg"), inConfig("rclone"),
	{"KUBECONFIG", "", ""}, {"GOOGLE_APPLICATION_CREDENTIALS", "", ""}, {"AWS_SHARED_CREDENTIALS_FILE", "", ""},
	// Forges and registries
	inHome(".git-credentials"), inConfig("git/credentials"), inConfig("gh"), inConfig("glab-cli"), inHome(".pypirc"),
	{"DOCKER_CONFIG", ".docker", "config.json"}, inConfig("containers/auth.json"), inHome(".gem/credentials"),
}

// systemSecrets are refused by their modes too. The masks raise the alert.
var systemSecrets = [...]string{
	"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/sudoers", "/etc/krb5.keytab",
	"/etc/ssh/ssh_host_rsa_key", "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key",
}

var goSettings = inConfig("go/env")

// settings are files that ordinary tools open unasked. Commands get copies without the secrets.
var settings = [...]struct {
	place
	clean func(text string) (clean string, secrets []string)
}{
	{goSettings, cleanSettings},
	{inHome(".netrc"), cleanNetrc},
	{inConfig("pip/pip.conf"), cleanSettings}, {inHome(".pip/pip.conf"), cleanSettings}, {inConfig("uv/uv.toml"), cleanSettings},
	{inHome(".condarc"), cleanSettings},
	{inHome(".npmrc"), cleanSettings}, {inHome(".yarnrc"), cleanSettings}, {inHome(".yarnrc.yml"), cleanSettings},
	{inCargo("config.toml"), cleanSettings}, {inCargo("config"), cleanSettings},
	{inCargo("credentials.toml"), cleanSettings}, {inCargo("credentials"), cleanSettings},
	{inHome(".m2/settings.xml"), cleanXML}, {inHome(".m2/toolchains.xml"), cleanXML}, {inGradle("gradle.properties"), cleanSettings},
	{inHome(".gemrc"), cleanSettings}, {inConfig("mise/config.toml"), cleanSettings},
}

// systemSettings are the machine-wide files of the same kind, masked if they hold a secret.
var systemSettings = [...]string{"/etc/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/environment"}

// Secrets returns the values that are kept from commands.
func (m *Masks) Secrets() (values []string) {
	for _, name := range m.o.SecretEnv {
		values = append(values, strings.TrimSpace(m.o.getenv(name)))
	}
	for _, path := range m.hidden {
		_, secrets, _ := m.cleanCopy(path)
		values = append(values, secrets...)
	}
	for _, s := range settings {
		if path := m.o.locate(s.place); !m.exposed(path) {
			text, _ := readSettings(path)
			_, secrets := s.clean(text)
			values = append(values, secrets...)
		}
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return len(value) < minSecret })
}

// cleanCopy returns what commands get in place of a hidden file that ordinary tools open unasked.
func (m *Masks) cleanCopy(path string) (text string, secrets []string, ok bool) {
	clean := cleanEnvFile
	if name := filepath.Base(path); name == ".npmrc" {
		clean = cleanSettings
	} else if !isEnvFile(name) {
		return "", nil, false
	}
	original := ""
	if info, err := os.Lstat(m.hostPath(path)); err == nil && info.Mode().IsRegular() {
		original, _ = readSettings(m.hostPath(path))
	}
	text, secrets = clean(original)
	return text, secrets, true
}
