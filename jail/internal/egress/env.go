package egress

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/environ"
	"github.com/proofcage/proofcage/jail/internal/relay"
)

// The files in the jail's /tmp that make tools trust the session's authority.
// They hold nothing secret, and a command that spoils them hurts only itself.
const (
	bundleFile   = ".proofcage-ca.pem"
	keyStoreFile = ".proofcage-ca.jks"
)

// Env returns the variables that lead a command's tools to the proxy. base is
// the environment that they are added to.
func (c *Call) Env(base []string) ([]string, error) {
	address := "http://" + c.user + ":" + c.token + "@" + proxyAddress
	direct := "localhost,127.0.0.1,::1,0.0.0.0"
	if c.proxiesLoopback() {
		direct = ""
	}
	env := []string{
		"no_proxy=" + direct, "NO_PROXY=" + direct, relay.ProxyVariable + "=" + address,
		"PROOFCAGE_PROXY_USER=" + c.user, "PROOFCAGE_PROXY_TOKEN=" + c.token,
		"GIT_SSH_COMMAND=" + relay.Path + " ssh", "GIT_SSH_VARIANT=ssh",
	}
	// ALL_PROXY says http although the port speaks SOCKS too, because Python's
	// clients refuse to start on a socks URL without an extra package.
	for _, name := range strings.Fields("http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY") {
		env = append(env, name+"="+address)
	}

	host, port, _ := net.SplitHostPort(proxyAddress)
	java := ""
	for _, scheme := range []string{"http", "https"} {
		java += fmt.Sprintf(" -D%[1]s.proxyHost=%s -D%[1]s.proxyPort=%[3]s -D%[1]s.proxyUser=%[4]s -D%[1]s.proxyPassword=%[5]s", scheme, host, port, c.user, c.token)
	}

	intercepts := c.git.usesTLS()
	for _, b := range c.proxy.credentials {
		if slices.Contains(c.grant.Credentials, b.Name) {
			intercepts = true
			env = append(env, b.Env+"=proofcage-placeholder-"+b.Name)
		}
	}
	if intercepts {
		if err := c.proxy.shareAuthority(); err != nil {
			return nil, fmt.Errorf("cannot put the proxy's certificate in the jail's /tmp: %w", err)
		}
		for _, name := range bundleVariables {
			env = append(env, name+"=/tmp/"+bundleFile)
		}
		java += " -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStore=/tmp/" + keyStoreFile
	}
	// Not JAVA_TOOL_OPTIONS, which every JVM prints.
	for _, name := range []string{"MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"} {
		env = append(env, name+"="+strings.TrimSpace(environ.Get(base, name)+java))
	}
	if c.git != nil {
		// This outranks a signing program in the repository's own config.
		env = append(env, "GIT_CONFIG_PARAMETERS='gpg.program="+relay.Path+"' 'gpg.ssh.program="+relay.Path+"'")
	}
	return env, nil
}

// MavenSettings adds the proxy to the text of a settings.xml that names none.
// Only from there does Maven take a proxy's password.
func MavenSettings(text string) string {
	const closing = "</settings>"
	end := strings.LastIndex(text, closing)
	if end < 0 {
		return MavenSettings("<settings>\n" + closing + "\n")
	}
	host, port, _ := net.SplitHostPort(proxyAddress)
	proxies := ""
	for _, scheme := range []string{"http", "https"} {
		proxies += fmt.Sprintf("<proxy><id>proofcage-%[1]s</id><protocol>%[1]s</protocol><host>%s</host><port>%s</port>"+
			"<username>${env.PROOFCAGE_PROXY_USER}</username><password>${env.PROOFCAGE_PROXY_TOKEN}</password>"+
			"<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>\n", scheme, host, port)
	}
	return text[:end] + "<proxies>\n" + proxies + "</proxies>\n" + text[end:]
}

// shareAuthority writes the trust files, again if a command has cleared /tmp.
func (p *Proxy) shareAuthority() error {
	a, err := p.authority()
	if err != nil {
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for name, content := range map[string]func() []byte{bundleFile: a.bundle, keyStoreFile: a.keyStore} {
		if info, err := p.options.Temp.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			continue
		}
		_ = p.options.Temp.RemoveAll(name)
		file, err := p.options.Temp.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
		if err != nil {
			return err
		}
		_, err = file.Write(content())
		if err := cmp.Or(err, file.Chmod(0o444), file.Close()); err != nil {
			_ = p.options.Temp.Remove(name)
			return err
		}
	}
	return nil
}
