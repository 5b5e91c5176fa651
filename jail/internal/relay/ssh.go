package relay

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// Destination is where ssh was asked to go. User and Port may be empty.
type Destination struct{ User, Host, Port string }

// Login is how the user's own ssh would go there.
type Login struct {
	// Options are lines for ssh's config, and KnownHosts the entries for that host.
	Options    []string
	KnownHosts string
	// Agent, unless zero, is sent first on a connection to the agent.
	Agent uint32
}

// ParseLogin reads [USER@]HOST.
func ParseLogin(text string) Destination {
	at := strings.LastIndex(text, "@")
	return Destination{User: text[:max(at, 0)], Host: text[at+1:]}
}

// findDestination reads ssh's command line.
func findDestination(args []string) (d Destination) {
	const takeValues = "BbcDEeFIiJLlmOoPpQRSWw"
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if !strings.HasPrefix(arg, "-") {
			login := ParseLogin(arg)
			return Destination{cmp.Or(d.User, login.User), login.Host, d.Port}
		}
		at := strings.IndexAny(arg, takeValues)
		if at < 0 {
			continue
		}
		value := arg[at+1:]
		if value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch arg[at] {
		case 'l':
			d.User = value
		case 'p':
			d.Port = value
		}
	}
	return d
}

// runSSH runs the real ssh through the proxy, without a look into ~/.ssh.
func runSSH(args []string) error {
	var login Login
	destination, _ := json.Marshal(findDestination(args))
	if err := post(SSHPath, bytes.NewReader(destination), &login); err != nil {
		return err
	}
	// A socket cannot be bound on the file system that a virtual machine shares as /tmp.
	dir, err := os.MkdirTemp("/dev/shm", "ssh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := "none"
	if login.Agent != 0 {
		socket = filepath.Join(dir, "agent")
		listener, err := net.Listen("unix", socket)
		if err != nil {
			return err
		}
		defer listener.Close()
		go serveAgent(listener, login.Agent)
	}
	config, known := filepath.Join(dir, "config"), filepath.Join(dir, "known_hosts")
	options := append(login.Options,
		"ProxyCommand "+Path+" connect %h %p", "IdentityAgent "+socket, "IdentityFile none", "UserKnownHostsFile "+known, "UpdateHostKeys no")
	if err := cmp.Or(os.WriteFile(known, []byte(login.KnownHosts), 0o600), os.WriteFile(config, []byte(strings.Join(options, "\n")+"\n"), 0o600)); err != nil {
		return err
	}
	return attached("ssh", append([]string{"-F", config}, args...)...).Run()
}

func serveAgent(listener net.Listener, login uint32) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			agent, err := connect(Host + ":22")
			if err != nil {
				fmt.Fprintln(os.Stderr, "proofcage:", err)
				return
			}
			_ = agent.carry(io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint32(nil, login)), client), client)
		}()
	}
}
