package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
)

// verifyProgress keeps one status line up to date on a terminal, and writes only
// alerts to anything else.
type verifyProgress struct {
	out  *os.File
	done chan struct{}

	mu   sync.Mutex
	live bool
	line string
}

func startVerifyProgress(out *os.File) *verifyProgress {
	p := &verifyProgress{out: out, done: make(chan struct{}), line: "looking at the project"}
	if p.live = term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"; p.live {
		go p.animate()
	}
	return p
}

func (p *verifyProgress) animate() {
	spinner, began := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"), time.Now()
	for frame := 0; ; frame++ {
		p.mu.Lock()
		if p.live {
			line := fmt.Sprintf("%c %.0fs  %s", spinner[frame%len(spinner)], time.Since(began).Seconds(), p.line)
			fmt.Fprint(p.out, "\r", ansi.Truncate(line, columns(p.out, 80)-1, "…"), ansi.EraseLineRight)
		}
		p.mu.Unlock()
		select {
		case <-p.done:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *verifyProgress) show(verdict *event.Verdict) {
	var parts []string
	for _, layer := range verdict.Layers {
		part := layer.Name + " " + layer.Status
		for _, check := range layer.Checks {
			if check.Status == event.StatusRunning {
				if part = layer.Name + ": " + check.Name; check.Passed+check.Failed > 0 {
					part += fmt.Sprintf(", %d passed, %d failed", check.Passed, check.Failed)
				}
			}
		}
		if len(layer.Checks) > 0 {
			parts = append(parts, part)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.line = event.Line(strings.Join(parts, " · "))
}

func (p *verifyProgress) alert(alert jail.Alert) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	fmt.Fprintf(p.out, "proofcage: %s: %s\n", event.Alert{Code: alert.Code}.Label(), event.Line(alert.Detail))
}

func (p *verifyProgress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.live = false
	close(p.done)
}

func (p *verifyProgress) erase() {
	if p.live {
		fmt.Fprint(p.out, "\r", ansi.EraseLineRight)
	}
}
