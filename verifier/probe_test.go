package verifier_test

import (
	"context"
	"errors"
	"image/png"
	"os"
	"testing"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/verifier"
)

const serveFiles = "python3 -m http.server --bind 127.0.0.1 8000"

func probing(t testing.TB, probe verifier.Probe) verifier.Options {
	options := testsOnly("true")
	options.Probes, options.ArtifactDir = []verifier.Probe{probe}, t.TempDir()
	return options
}

func TestACommandProbeChecksExitCodeAndOutput(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app": "#!/bin/sh\necho usage\n"})
	v := p.alone(probing(t, verifier.Probe{Command: "./app", ExitCode: 2, Contains: []string{"usage"}}))
	p.verify(v, verifier.Failed).says("exit code 0, where exit code 2 is expected")
	p.write(files{"app": "#!/bin/sh\necho crash; exit 2\n"})
	p.verify(v, verifier.Failed).finds(`lacks "usage"`, "crash")
	p.write(files{"app": "#!/bin/sh\necho usage >&2; seq 20000; exit 2\n"})
	p.verify(v, verifier.Verified).check("./app", verifier.StatusPassed)
}

func TestAServerProbeStartsChecksAndStopsItsServer(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil, "python3")
	probe := verifier.Probe{Server: serveFiles, URL: "http://localhost:8000/health", Contains: []string{"fine"}}
	v := p.alone(probing(t, probe))
	p.verify(v, verifier.Failed).says("answered 404")
	p.write(files{"health": "ill"})
	p.verify(v, verifier.Failed).says(`lacks "fine"`)
	p.write(files{"health": "fine"})
	p.verify(v, verifier.Verified)
	if _, err := p.box.Dial(t.Context(), 8000); err == nil {
		t.Fatal("the server still runs")
	}

	probe.Server = "echo cannot start; exit 4"
	p.verify(p.alone(probing(t, probe)), verifier.Failed).says("never listened on port 8000: exit code 4")

	listening := make(chan struct{}, 1)
	_, err := p.box.Start(t.Context(), jail.Spec{Argv: []string{"sh", "-c", "PYTHONUNBUFFERED=1 " + serveFiles}, Streams: jail.Pipes, Stdout: writerFunc(func([]byte) {
		select {
		case listening <- struct{}{}:
		default:
		}
	})})
	p.must(err)
	<-listening
	p.verify(p.alone(probing(t, probe)), verifier.Unverified).says("port 8000 is already in use")
}

func TestAPageProbeLoadsThePageInChromium(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"index.html": "<p>Total</p>\n<script>console.error('bad', 1)</script>\n<script>missing()</script>\n<!-- 42 -->"}, "python3", "chromium")
	v := p.alone(probing(t, verifier.Probe{Server: serveFiles, Page: "http://127.0.0.1:8000/", Contains: []string{"Total 42"}}))
	p.verify(v, verifier.Failed).finds(":2 ", "console.error: bad 1").finds(":3 ", "missing is not defined").finds(`lacks "Total 42"`)

	p.write(files{"index.html": "<p>Total</p><script>alert('hi'); setTimeout(() => document.querySelector('p').append(' ', 6 * 7), 400)</script>"})
	picture, err := os.Open(p.verify(v, verifier.Verified).check("http://", verifier.StatusPassed).Screenshot)
	p.must(err)
	defer picture.Close()
	if size, err := png.DecodeConfig(picture); err != nil || size.Width != 1280 {
		t.Fatalf("the screenshot is %+v: %v", size, err)
	}

	options := probing(t, verifier.Probe{Page: "index.html", Contains: []string{"Total 42"}})
	p.verifyWith(t.Context(), p.alone(options), verifier.Run{Grant: jail.Grant{Ask: func(_ context.Context, address string) bool {
		t.Errorf("the operator was asked about %s, which the page does not use", address)
		return false
	}}}, verifier.Verified)
	options.Chromium = "no-such-browser"
	p.verify(p.alone(options), verifier.Failed).says("no-such-browser is not installed")
}

func TestAProbeThatCannotWorkIsRefusedAtTheStart(t *testing.T) {
	for _, probe := range []verifier.Probe{
		{},
		{Command: "true", URL: "http://localhost/"},
		{URL: "http://localhost:8000/"},
		{Page: "../index.html"},
		{Server: "true", URL: "http://example.com/"},
		{Server: "true", Page: "http://localhost:99999/"},
	} {
		if _, err := verifier.New(verifier.Options{Probes: []verifier.Probe{probe}}); !errors.Is(err, verifier.ErrBadProbe) {
			t.Errorf("%+v: %v", probe, err)
		}
	}
}
