package gitguard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// setting is one line of a git config file.
type setting struct {
	// key is section.name or section.subsection.name, with section and name in lower case.
	key, value string
	// start and end locate the line in its file.
	start, end int
}

// parts splits the key; only the subsection may hold dots.
func (s setting) parts() (section, subsection, name string) {
	first, last := strings.Index(s.key, "."), strings.LastIndex(s.key, ".")
	if first < last {
		subsection = s.key[first+1 : last]
	}
	return s.key[:first], subsection, s.key[last+1:]
}

// is matches the key against patterns in which "*" stands for any subsection or name.
func (s setting) is(patterns ...string) bool {
	section, subsection, name := s.parts()
	if subsection != "" {
		section += ".*"
	}
	return slices.Contains(patterns, section+"."+name) || subsection == "" && slices.Contains(patterns, section+".*")
}

type settings []setting

// get returns the value that wins.
func (list settings) get(key string) string {
	for _, s := range slices.Backward(list) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

func (list settings) enabled(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(list.get(key)))
}

// format writes the settings so that git reads back exactly these values.
func (list settings) format() []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var out []byte
	previous := ""
	for _, s := range list {
		section, subsection, name := s.parts()
		if subsection != "" {
			section += ` "` + escape.Replace(subsection) + `"`
		}
		if section != previous {
			out, previous = fmt.Appendf(out, "[%s]\n", section), section
		}
		value := escape.Replace(s.value)
		if strings.ContainsAny(value, "#;\t\r\v\f") || strings.TrimSpace(value) != value {
			value = `"` + value + `"`
		}
		out = fmt.Appendf(out, "\t%s = %s\n", name, value)
	}
	return out
}

// parseConfig reads git's config syntax. It is written here because asking git
// would cost a process on every start. On an error it returns what came before.
func parseConfig(text string) (settings, error) {
	p := configParser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	var list settings
	section := ""
	for p.at < len(text) {
		start := p.at
		var err error
		switch c := p.next(); {
		case c == '\n' || isBlank(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			section, err = p.header()
		case isLetter(c) && section != "":
			p.at = start
			s := setting{key: section + "." + p.word(""), start: start}
			if s.value, err = p.value(); err == nil {
				s.end = p.at
				list = append(list, s)
			}
		default:
			err = errors.New("expected a section or a key")
		}
		if err != nil {
			return list, fmt.Errorf("line %d: %w", 1+strings.Count(text[:start], "\n"), err)
		}
	}
	return list, nil
}

type configParser struct {
	text string
	at   int
}

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// next returns a newline for CRLF and at the end of the text.
func (p *configParser) next() byte {
	if p.at >= len(p.text) {
		return '\n'
	}
	if strings.HasPrefix(p.text[p.at:], "\r\n") {
		p.at++
	}
	p.at++
	return p.text[p.at-1]
}

func (p *configParser) nextVisible() byte {
	for {
		if c := p.next(); !isBlank(c) {
			return c
		}
	}
}

func (p *configParser) skipLine() {
	for p.next() != '\n' {
	}
}

func (p *configParser) word(extra string) string {
	start := p.at
	for p.at < len(p.text) && (isLetter(p.text[p.at]) || strings.IndexByte("0123456789-"+extra, p.text[p.at]) >= 0) {
		p.at++
	}
	return strings.ToLower(p.text[start:p.at])
}

func (p *configParser) header() (string, error) {
	malformed := errors.New("malformed section header")
	section := p.word(".")
	c := p.nextVisible()
	if section == "" || section[0] == '.' || strings.HasSuffix(section, ".") || c != ']' && c != '"' {
		return "", malformed
	}
	if c == ']' {
		return section, nil
	}
	var subsection []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' || c == 0 {
			return "", malformed
		}
		subsection = append(subsection, c)
	}
	if p.next() != ']' {
		return "", malformed
	}
	if len(subsection) == 0 {
		return section, nil
	}
	return section + "." + string(subsection), nil
}

func (p *configParser) value() (string, error) {
	switch p.nextVisible() {
	case '\n':
		return "true", nil
	case '=':
	default:
		return "", errors.New("expected = after a key")
	}
	var value []byte
	kept, quoted := 0, false // kept is the length without trailing blanks
	for {
		c := p.next()
		switch {
		case c == 0 || c == '\n' && quoted:
			return "", errors.New("unfinished value")
		case c == '\n':
			return string(value[:kept]), nil
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:kept]), nil
		case !quoted && isBlank(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			if c = p.next(); c != '\n' {
				i := strings.IndexByte(`ntb"\`, c)
				if i < 0 {
					return "", errors.New("unknown escape")
				}
				value = append(value, "\n\t\b\"\\"[i])
			}
		default:
			value = append(value, c)
		}
		kept = len(value)
	}
}
