package browser

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// place is where in a script something happened. Its lines count from zero.
type place struct {
	URL        string
	LineNumber int
}

// details holds the fields of all the events that matter here.
type details struct {
	Type string
	Args []struct {
		Value       any
		Description string
	}
	StackTrace       struct{ CallFrames []place }
	ExceptionDetails struct {
		place
		Text      string
		Exception struct {
			Value       any
			Description string
		}
	}
	Entry         struct{ Level, Text, URL string }
	RequestID     string
	Request       struct{ URL string }
	AuthChallenge struct{ Source string }
}

func (t *tab) handle(m message) error {
	var d details
	if m.Method == "" || json.Unmarshal(m.Params, &d) != nil {
		return nil
	}
	switch m.Method {
	case "Page.loadEventFired":
		t.loaded = true
	case "Inspector.targetCrashed":
		return errors.New("the page crashed")
	case "Page.javascriptDialogOpening":
		return t.send("Page.handleJavaScriptDialog", object{"accept": true})
	case "Runtime.exceptionThrown":
		e := d.ExceptionDetails
		t.problem(e.Text+" "+cmp.Or(e.Exception.Description, fmt.Sprint(e.Exception.Value)), e.URL, e.LineNumber+1)
	case "Runtime.consoleAPICalled":
		if d.Type == "error" || d.Type == "assert" {
			text := "console." + d.Type + ":"
			for _, argument := range d.Args {
				text += " " + cmp.Or(argument.Description, fmt.Sprint(argument.Value))
			}
			at := append(d.StackTrace.CallFrames, place{LineNumber: -1})[0]
			t.problem(text, at.URL, at.LineNumber+1)
		}
	case "Log.entryAdded":
		// The browser asks for an icon that the page never named.
		if d.Entry.Level == "error" && !strings.HasSuffix(d.Entry.URL, "/favicon.ico") {
			t.problem(d.Entry.Text, d.Entry.URL, 0)
		}
	case "Fetch.requestPaused":
		if address, err := url.Parse(d.Request.URL); err == nil {
			t.page.Hosts[address.Hostname()] = true
		}
		return t.send("Fetch.continueRequest", object{"requestId": d.RequestID})
	case "Fetch.authRequired":
		answer := object{"response": "CancelAuth"}
		if d.AuthChallenge.Source == "Proxy" && t.proxy.User != nil {
			password, _ := t.proxy.User.Password()
			answer = object{"response": "ProvideCredentials", "username": t.proxy.User.Username(), "password": password}
		}
		return t.send("Fetch.continueWithAuth", object{"requestId": d.RequestID, "authChallengeResponse": answer})
	}
	return nil
}

func (t *tab) problem(message, source string, line int) {
	if len(t.page.Problems) < maxProblems {
		t.page.Problems = append(t.page.Problems, Problem{fmt.Sprintf("%.2000s", message), fmt.Sprintf("%.300s", source), line})
	}
}
