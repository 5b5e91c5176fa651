package incident

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"sync"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
)

const (
	attempts       = 5
	attemptTimeout = 10 * time.Second
	firstBackOff   = 250 * time.Millisecond
)

// Report is the JSON that the webhook and the command receive.
type Report struct {
	Type      event.Type `json:"type"`
	Session   string     `json:"session"`
	Seq       int64      `json:"seq"`
	Time      time.Time  `json:"time"`
	Workspace string     `json:"workspace"`
	event.Halt
}

// Notifier delivers reports in the background.
type Notifier struct {
	targets map[string]func(context.Context, []byte) error
	onError func(error)
	ctx     context.Context
	cancel  context.CancelFunc
	pending sync.WaitGroup
}

// NewNotifier calls onError for each report that could not be delivered.
func NewNotifier(cfg config.Config, onError func(error)) *Notifier {
	n := &Notifier{targets: map[string]func(context.Context, []byte) error{}, onError: onError}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if address := cfg.Incidents.Webhook; address != "" {
		n.targets["incidents.webhook"] = func(ctx context.Context, body []byte) error { return post(ctx, address, body) }
	}
	if argv := cfg.Incidents.Command; len(argv) > 0 {
		n.targets["incidents.command"] = func(ctx context.Context, body []byte) error {
			cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
			// Not in the workspace, where a relative path would name a file that the model wrote.
			cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = cfg.Dirs.Home, cfg.Environ, bytes.NewReader(body), time.Second
			return cmd.Run()
		}
	}
	return n
}

// Send returns at once.
func (n *Notifier) Send(report Report) {
	body, err := json.Marshal(report)
	if err != nil {
		n.onError(err)
		return
	}
	for name, deliver := range n.targets {
		n.pending.Go(func() {
			if err := n.retry(deliver, append(bytes.Clone(body), '\n')); err != nil {
				n.onError(fmt.Errorf("%s was not told of the incident: %w", name, err))
			}
		})
	}
}

func (n *Notifier) retry(deliver func(context.Context, []byte) error, body []byte) error {
	for attempt := 1; ; attempt++ {
		ctx, cancel := context.WithTimeout(n.ctx, attemptTimeout)
		err := deliver(ctx, body)
		cancel()
		if err == nil || attempt == attempts {
			return err
		}
		select {
		case <-time.After(firstBackOff << (attempt - 1)):
		case <-n.ctx.Done():
			return err
		}
	}
}

// Close gives deliveries that are under way some time to finish.
func (n *Notifier) Close(grace time.Duration) {
	defer time.AfterFunc(grace, n.cancel).Stop()
	n.pending.Wait()
	n.cancel()
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("it is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would contact a host that the user did not name.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which is often the webhook's secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
