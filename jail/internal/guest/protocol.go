// Package guest runs one command on the far side of a stronger wall. The agent
// is the first process of a gVisor sandbox or a microVM, and the Client is the
// supervisor's end; one byte stream is all that they share. The Client never
// trusts the agent, which the command may have taken over: whatever it accepts
// is bounded, and leads no further than the jail's own loopback.
package guest

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// Terminals says how many PTYs a command gets.
type Terminals int

// The ways to wire a command's standard streams.
const (
	NoTerminal Terminals = iota
	OneTerminal
	TwoTerminals
)

// Size is a terminal's size in cells.
type Size struct{ Cols, Rows uint16 }

// Command is what the agent runs.
type Command struct {
	Argv, Env []Text
	Dir       Text
	Terminals Terminals
	Size      Size
	// Memory and Processes are enforced by the guest's own kernel where it can.
	Memory    int64
	Processes int
	// NoInput gives the command an empty stdin in place of its terminal.
	NoInput bool
	// Live lists the paths that change under the command, which it must not cache.
	Live []Text
	// UID and GID own the workspace, as the guest sees it.
	UID, GID uint32
	// Hostname is the one that the view's /etc/hosts knows.
	Hostname string
	// Now is the host's clock, in nanoseconds since 1970.
	Now int64
}

// Text keeps bytes that are not UTF-8, which a JSON string would lose.
type Text []byte

// Texts converts strings for a Command.
func Texts(list []string) []Text {
	texts := make([]Text, len(list))
	for i, s := range list {
		texts[i] = Text(s)
	}
	return texts
}

func plain(texts []Text) []string {
	list := make([]string, len(texts))
	for i, text := range texts {
		list[i] = string(text)
	}
	return list
}

// Usage is the guest kernel's account of the command.
type Usage struct {
	CPU           time.Duration
	Memory, Peak  int64
	Processes     int
	AwaitingInput bool
	// OutOfMemory and OutOfProcesses stay set once a limit has been hit.
	OutOfMemory, OutOfProcesses bool
}

// Refusal is a system call that the guest's filter refused, or else a
// connection to an Address that the guest cannot reach, which is empty for a name look-up.
type Refusal struct {
	Call    string
	Escape  bool
	Address string
}

// order goes from the Client to the agent.
type order struct {
	Command *Command `json:",omitempty"`
	Size    *Size    `json:",omitempty"`
	Ports   *[]int   `json:",omitempty"`
	Kill    bool     `json:",omitempty"`
}

// report goes from the agent to the Client. One with Exit or Failure is the last.
type report struct {
	Usage   *Usage   `json:",omitempty"`
	Ports   *[]int   `json:",omitempty"`
	Refusal *Refusal `json:",omitempty"`
	Exit    *int     `json:",omitempty"`
	Failure string   `json:",omitempty"`
}

const (
	// maxReport is far above the longest list of ports.
	maxReport = 64 << 10
	// maxOrder is above what the kernel takes as arguments and environment.
	maxOrder = 16 << 20
	// sampleEvery is how often usage and listening ports are looked at.
	sampleEvery = 100 * time.Millisecond
)

// The agent opens these streams first and in this order, which tells the Client
// that it is ready. Each later stream, from either side, is a TCP connection.
const (
	controlStream = iota
	stdinStream
	stdoutStream
	stderrStream
	fixedStreams
)

// muxConfig has no timeouts, because a guest may be slow or paused for any
// length of time. The command's own timeout covers one that is stuck.
func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	config.LogOutput = io.Discard
	return config
}

// sender writes one JSON line a message, from any goroutine.
type sender struct {
	mu  sync.Mutex
	out io.Writer
}

// send drops errors: a broken channel also ends the reader, which reports it.
func (s *sender) send(message any) {
	s.mu.Lock()
	s.sendLocked(message)
}

// sendLocked is send for a caller who holds the lock, and releases it.
func (s *sender) sendLocked(message any) {
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.out).Encode(message)
}

// messages yields what a sender wrote, until the stream ends or breaks the rules.
func messages[T any](in io.Reader, limit int) func(func(T) bool) {
	return func(yield func(T) bool) {
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, limit)
		for lines.Scan() {
			var message T
			if json.Unmarshal(lines.Bytes(), &message) != nil || !yield(message) {
				return
			}
		}
	}
}
