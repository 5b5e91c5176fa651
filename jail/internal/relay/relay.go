// Package relay is the part of the proxy that runs inside the jail, as git's ssh
// and signing programs. It holds no secret and decides nothing: it only carries
// requests to the supervisor, under the calling command's token.
package relay

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	// Path is where commands see the supervisor's executable.
	Path = "/run/proofcage/bin/proofcage-relay"
	// ProxyVariable holds the proxy's URL, whatever a command does to HTTPS_PROXY.
	ProxyVariable = "PROOFCAGE_PROXY"
	// Host is the name under which the proxy itself answers. A CONNECT to it reaches the agent.
	Host = "relay.proofcage.invalid"
	// SignPath takes a git object and returns a Signature.
	SignPath = "/sign"
	// SSHPath takes a Destination and returns a Login.
	SSHPath = "/ssh"
)

// Signature is what a signing program printed.
type Signature struct{ Armor, Status string }

// IsRelay reports whether this process was started as the relay.
func IsRelay() bool { return len(os.Args) > 1 && os.Args[0] == Path }

// Main runs the relay and exits.
func Main() {
	err := run(os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "proofcage:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(args []string) error {
	switch {
	case args[0] == "ssh":
		return runSSH(args[1:])
	case args[0] == "connect" && len(args) == 3:
		conn, err := connect(net.JoinHostPort(args[1], args[2]))
		if err != nil {
			return err
		}
		return conn.carry(os.Stdin, os.Stdout)
	case args[0] == "-Y" && slices.Contains(args, "sign"):
		return signFile(args[len(args)-1])
	case slices.Contains(args, "-bsau"):
		var signature Signature
		err := post(SignPath, os.Stdin, &signature)
		fmt.Print(signature.Armor)
		// Git looks for the line that reports success after a line break.
		fmt.Fprint(os.Stderr, "\n"+signature.Status)
		return err
	case args[0] == "-Y":
		// Checking a signature needs no secret.
		return attached("ssh-keygen", args...).Run()
	}
	return attached("gpg", append([]string{"--homedir", os.TempDir()}, args...)...).Run()
}

func signFile(name string) error {
	object, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var signature Signature
	if err := post(SignPath, bytes.NewReader(object), &signature); err != nil {
		return err
	}
	return os.WriteFile(name+".sig", []byte(signature.Armor), 0o600)
}

func attached(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command
}

// link is a connection to the proxy.
type link struct {
	conn   *net.TCPConn
	reader *bufio.Reader
}

// send makes one request to the proxy. An answer other than OK is an error.
func send(request *http.Request) (link, *http.Response, error) {
	proxy, err := url.Parse(os.Getenv(ProxyVariable))
	if err != nil || proxy.Host == "" {
		return link{}, nil, errors.New("this command has no network, or has lost $" + ProxyVariable)
	}
	conn, err := net.Dial("tcp", proxy.Host)
	if err != nil {
		return link{}, nil, err
	}
	l := link{conn.(*net.TCPConn), bufio.NewReader(conn)}
	request.Header = http.Header{"Proxy-Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.String()))}}
	// If the proxy refuses before it has read everything, its answer says more than this error.
	_ = request.WriteProxy(conn)
	response, err := http.ReadResponse(l.reader, request)
	if err == nil && response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(reason)), "proofcage: "))
	}
	if err != nil {
		conn.Close()
	}
	return l, response, err
}

func post(path string, body io.Reader, answer any) error {
	request, err := http.NewRequest(http.MethodPost, "http://"+Host+path, body)
	if err != nil {
		return err
	}
	l, response, err := send(request)
	if err != nil {
		return err
	}
	defer l.conn.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}

func connect(address string) (link, error) {
	l, _, err := send(&http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address})
	return l, err
}

// carry copies both ways until the far end closes.
func (l link) carry(in io.Reader, out io.Writer) error {
	defer l.conn.Close()
	go func() {
		_, _ = io.Copy(l.conn, in)
		_ = l.conn.CloseWrite()
	}()
	_, err := io.Copy(out, l.reader)
	return err
}
