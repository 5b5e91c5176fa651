package loop

import (
	"errors"
	"io"
	"strings"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

// maxPrompt is the longest message, in bytes, that a session takes.
const maxPrompt = 1 << 20

var errLongPrompt = errors.New("the message is longer than 1 MiB: save it to a file in the workspace, and name the file")

// ReadPrompt reads a message as editors save it, in UTF-8, UTF-16 or Windows-1252.
func ReadPrompt(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPrompt+1))
	if err != nil {
		return "", err
	}
	text, err := prompt.Decode(data)
	if max(len(data), len(text)) > maxPrompt {
		return "", errLongPrompt
	}
	return text, err
}

func (s *Session) queuePrompt(text string) {
	switch {
	case len(text) > maxPrompt:
		s.notice("warning", "%v", errLongPrompt)
	case strings.TrimSpace(text) != "":
		s.work.push(task{typed: text})
		s.live.changed()
	}
}

// deliverQueued gives the model what the operator typed while it worked.
func (s *Session) deliverQueued() {
	for _, text := range s.work.takePrompts() {
		s.deliver(text)
	}
}

func (s *Session) dropQueued() {
	for _, text := range s.work.takePrompts() {
		s.notice("info", "not sent: %s", text)
	}
	s.live.changed()
}

func (s *Session) deliver(text string) {
	e := event.Event{Type: event.Prompt, Text: text}
	content, images, problems := prompt.Attach(s.commands.Expand(text), s.box.Files())
	for _, image := range images {
		e.Images = append(e.Images, event.Image{Path: image.Path, MIME: image.MIME, Blob: s.log.putBlob(image.Data)})
	}
	e.Content = content
	s.log.emit(e)
	s.live.changed()
	s.warn(problems)
}
