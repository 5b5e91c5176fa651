package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/internal/tools"
)

// remote is a server behind a URL, which the supervisor contacts itself.
type remote struct {
	url, token string
	http       *http.Transport
}

func newRemote(c config.Config, settings config.MCPServer) (host, error) {
	r := &remote{url: settings.URL, http: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}}
	if settings.TokenEnv != "" {
		if r.token = c.Getenv(settings.TokenEnv); r.token == "" {
			return nil, fmt.Errorf("its token is missing: export %s", settings.TokenEnv)
		}
	}
	return r, nil
}

// The SDK follows a redirect only within the origin, so the token goes nowhere else.
func (r *remote) start(ctx context.Context) (sdk.Transport, error) {
	return &sdk.StreamableClientTransport{
		Endpoint: r.url, HTTPClient: &http.Client{Transport: requests{r, ctx}},
		DisableStandaloneSSE: true, MaxEventSize: maxMessage,
	}, nil
}

// requests adds the token, bounds each answer, and ends them all soon after the link:
// the last ones tell the server to stop a call and to forget the session.
type requests struct {
	*remote
	link context.Context
}

func (r requests) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	unlink := afterGrace(r.link, cancel)
	request = request.Clone(ctx)
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	release := func() { unlink(); cancel() }
	response, err := r.http.RoundTrip(request)
	if err != nil {
		release()
		return nil, err
	}
	response.Body = answer{http.MaxBytesReader(nil, response.Body, maxMessage), release}
	return response, nil
}

type answer struct {
	io.ReadCloser
	release func()
}

func (a answer) Close() error {
	defer a.release()
	return a.ReadCloser.Close()
}

func (*remote) watch(tools.Access) func() string { return func() string { return "" } }

func (*remote) lastWords() string { return "" }

func (r *remote) close() error {
	r.http.CloseIdleConnections()
	return nil
}
