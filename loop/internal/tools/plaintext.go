package tools

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// callShapes are the ways in which a model writes a call that its server did
// not turn into one.
var callShapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:` + strings.Join([]string{
		`(?:.*\n)?[ \t]*(?:<tool_calls?>|<function[=_ >]|<invoke |\[TOOL_CALLS\]|<\|(?:python_tag|tool_call|channel))`, // a chat template's markup
		`\[?\s*\{.*"(?:arguments|parameters|command|cmd|old_string)"\s*:`,                                              // bare JSON
		`<?(?:run_command|read_file|write_file|edit_file|fetch_url)\b\s*(?:[({:>]|\w+=|\n)`,                            // a tool's name, called like a function
		`(?:glob|grep|verify|delegate|job)\s*[({]`,                                                                     // likewise, for names that are also words
		`\$ \S`, // a shell prompt
	}, "|") + `)`)
})

// programs start a line that is a command and hardly ever a sentence.
const programs = "bash cargo cat cd chmod cp curl echo git grep ls mkdir mv mvn node npm npx pip pytest python python3 rm sed sh sudo touch wget"

// verbs are commands whose first word alone could begin a sentence.
const verbs = "go build,go run,go test,go vet,make check,make test,find ."

// LooksLikeCall reports whether a reply is only an attempt at a command or a
// call in plain text, perhaps after a line that announces it. An answer that
// merely shows a command among its explanations is not.
func LooksLikeCall(text string) bool {
	text = strings.TrimSpace(text)
	if callShapes().MatchString(text) {
		return true
	}
	lead, block, fenced := strings.Cut(text, "```")
	if !fenced {
		return !strings.Contains(text, "\n") && isCommand(unquote(text))
	}
	block, rest, _ := strings.Cut(block, "```")
	if strings.TrimSpace(rest) != "" || !announces(lead) {
		return false
	}
	language, code, _ := strings.Cut(block, "\n")
	code = strings.TrimSpace(code)
	switch strings.ToLower(strings.TrimSpace(language)) {
	case "sh", "bash", "zsh", "shell", "console", "tool_code", "tool_call":
		return true
	case "":
		return isCommand(code) || callShapes().MatchString(code)
	}
	return isCommand(language) || callShapes().MatchString(code)
}

func unquote(text string) string {
	if strings.Count(text, "`") == 2 && strings.HasPrefix(text, "`") && strings.HasSuffix(text, "`") {
		return strings.Trim(text, "`")
	}
	return text
}

// announces tells "Let me run:" from "You can run it with:".
func announces(lead string) bool {
	lead = strings.ToLower(strings.TrimSpace(strings.ReplaceAll(lead, "’", "'")))
	intents := []string{"let me", "let's", "i'll", "i will", "i need to", "going to", "running"}
	return lead == "" || len(lead) < 300 && slices.ContainsFunc(intents, func(intent string) bool { return strings.Contains(lead, intent) })
}

func isCommand(line string) bool {
	words := strings.Fields(line)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if strings.Trim(last, "./") != "" && strings.ContainsAny(last[len(last)-1:], ".!?") {
		return false // a sentence, such as "git is clean."
	}
	return slices.Contains(strings.Fields(programs), words[0]) ||
		len(words) > 1 && slices.Contains(strings.Split(verbs, ","), words[0]+" "+words[1])
}
