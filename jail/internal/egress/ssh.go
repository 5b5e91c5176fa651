package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/relay"
)

// maxLogins bounds the ssh connections of one call that get the agent.
const maxLogins = 256

// sshSettings are the output of `ssh -G`: what the user's own ssh would do for a destination.
type sshSettings map[string][]string

func (s sshSettings) get(key string) string { return strings.Join(s[key], " ") }

// parseSSHRemote reads ssh://[USER@]HOST[:PORT]/PATH and [USER@]HOST:PATH.
func parseSSHRemote(remote string) (d relay.Destination, ok bool) {
	if strings.Contains(remote, "://") {
		u, err := url.Parse(remote)
		if err != nil || !slices.Contains([]string{"ssh", "git+ssh", "ssh+git"}, u.Scheme) {
			return d, false
		}
		return relay.Destination{User: u.User.Username(), Host: u.Hostname(), Port: u.Port()}, true
	}
	login, _, ok := strings.Cut(remote, ":")
	return relay.ParseLogin(login), ok && !strings.Contains(login, "/")
}

// checkDestination keeps a command's text from becoming an option of the host's
// ssh, or shell syntax in a Match line of its config.
func checkDestination(d relay.Destination) error {
	_, err := parseEndpoint(net.JoinHostPort(d.Host, cmp.Or(d.Port, "22")))
	if err == nil && (strings.HasPrefix(d.User, "-") || len(d.User) > maxHostName ||
		strings.Trim(strings.ToLower(d.User), "abcdefghijklmnopqrstuvwxyz0123456789-_.@+") != "") {
		err = errors.New("not a user's name")
	}
	if err != nil {
		return fmt.Errorf("ssh destination %.80q: %w", d.User+"@"+d.Host, err)
	}
	return nil
}

// describeSSH tells the jail's ssh how the user's own would reach and recognise a host.
func (c *Call) describeSSH(d relay.Destination) (login relay.Login, err error) {
	g := c.git
	if err := checkDestination(d); err != nil {
		return login, err
	}
	if g == nil || !c.grant.Public {
		c.hint("Only an approved git push, fetch or clone gets the user's SSH identity and known hosts.")
		return relay.Login{Options: []string{"StrictHostKeyChecking accept-new"}}, nil
	}
	settings, err := g.askSSH(d)
	if err != nil {
		return login, err
	}
	e, err := parseEndpoint(net.JoinHostPort(settings.get("hostname"), settings.get("port")))
	if err != nil {
		return login, fmt.Errorf("the user's ssh config for %s: %w", d.Host, err)
	}
	remote := slices.Contains(g.ssh, d)
	g.mutex.Lock()
	if remote {
		g.reachable = append(g.reachable, e)
	}
	// Beyond the repository's remotes, the keys only open a forge's shared account.
	if (remote || settings.get("user") == "git") && len(g.logins) < maxLogins {
		g.logins = append(g.logins, settings)
		login.Agent = uint32(len(g.logins))
	}
	g.mutex.Unlock()
	if settings.get("proxyjump")+settings.get("proxycommand") != "" {
		c.hint("The user's ssh config reaches %s through ProxyJump or ProxyCommand, which the jail does not follow.", d.Host)
	}

	for _, key := range []string{"hostname", "port", "user", "hostkeyalias"} {
		if value := settings.get(key); value != "" {
			login.Options = append(login.Options, key+" "+value)
		}
	}
	login.KnownHosts = g.knownHosts(settings)
	strict := settings.get("stricthostkeychecking")
	if strict == "ask" {
		strict = "yes"
	}
	if login.KnownHosts == "" && (strict == "yes" || strict == "true") {
		c.hint("%s is not in the user's known_hosts. The operator has to connect to it once outside the jail.", d.Host)
	}
	login.Options = append(login.Options, "StrictHostKeyChecking "+strict)
	return login, nil
}

func (g *gitAccess) askSSH(d relay.Destination) (sshSettings, error) {
	args := []string{"-G"}
	// Ssh finds its config through the password database, not through HOME.
	if config := filepath.Join(g.call.proxy.options.Home, ".ssh", "config"); g.SSHCommand == "" && g.call.proxy.isUsers(config) {
		args = append(args, "-F", config)
	}
	if d.User != "" {
		args = append(args, "-l", d.User)
	}
	if d.Port != "" {
		args = append(args, "-p", d.Port)
	}
	script := cmp.Or(g.SSHCommand, "ssh") + ` "$@"`
	out, complaint, err := g.call.runOnHost(nil, "sh", slices.Concat([]string{"-c", script, "ssh"}, args, []string{d.Host})...)
	if err != nil {
		return nil, fmt.Errorf("the user's ssh could not describe %s: %w: %.300s", d.Host, err, complaint)
	}
	settings := sshSettings{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[key] = append(settings[key], value)
	}
	return settings, nil
}

// sshPath expands the home, which ssh -G leaves unexpanded in some paths.
func (g *gitAccess) sshPath(path string) string {
	home := g.call.proxy.options.Home
	for _, prefix := range []string{"~/", "%d/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// knownHosts returns the user's entries for one host, and none of the others.
func (g *gitAccess) knownHosts(settings sshSettings) string {
	name := settings.get("hostname")
	if port := settings.get("port"); port != "22" {
		name = "[" + name + "]:" + port
	}
	files := strings.Fields("~/.ssh/known_hosts " + settings.get("userknownhostsfile") + " " + settings.get("globalknownhostsfile"))
	var entries []byte
	for _, file := range files {
		if info, err := os.Stat(g.sshPath(file)); err == nil && info.Mode().IsRegular() && g.call.proxy.isUsers(g.sshPath(file)) {
			found, _, _ := g.call.runOnHost(nil, "ssh-keygen", "-F", cmp.Or(settings.get("hostkeyalias"), name), "-f", g.sshPath(file))
			entries = append(entries, found...)
		}
	}
	return string(entries)
}
