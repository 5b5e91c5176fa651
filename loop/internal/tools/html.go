package tools

import (
	"bytes"
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// htmlText renders a page as light Markdown. It reads tokens and builds no
// tree, so deep nesting costs nothing.
func htmlText(source string, base *url.URL) string {
	r := rendering{base: base}
	tokens := html.NewTokenizer(strings.NewReader(source))
	// Resolved links could make the text far longer than the page.
	for tokens.Next() != html.ErrorToken && len(r.out) < 2*maxDownload {
		switch token := tokens.Token(); {
		case r.depth > 0:
			r.skip(token)
		case token.Type == html.TextToken:
			r.text(token.Data)
		case token.Type == html.EndTagToken:
			r.close(token.DataAtom)
		case token.Type == html.StartTagToken, token.Type == html.SelfClosingTagToken:
			r.open(token)
		}
	}
	return string(bytes.TrimSpace(r.out))
}

type rendering struct {
	base *url.URL
	out  []byte
	// hidden is the element that is being skipped, and depth how many are open.
	hidden atom.Atom
	depth  int
	pre    int
	link   string
}

func (r *rendering) skip(token html.Token) {
	if token.DataAtom == r.hidden && token.Type == html.StartTagToken {
		r.depth++
	} else if token.DataAtom == r.hidden && token.Type == html.EndTagToken {
		r.depth--
	}
}

func (r *rendering) open(token html.Token) {
	r.separate(token.DataAtom)
	switch token.DataAtom {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Nav, atom.Iframe, atom.Select:
		if token.Type == html.StartTagToken {
			r.hidden, r.depth = token.DataAtom, 1
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		r.write(strings.Repeat("#", int(token.Data[1]-'0')) + " ")
	case atom.Li:
		r.write("- ")
	case atom.Td, atom.Th:
		r.text(" | ")
	case atom.Br:
		r.write("\n")
	case atom.Pre:
		r.pre++
		r.write("```\n")
	case atom.Img:
		r.text(attribute(token, "alt"))
	case atom.A:
		href := attribute(token, "href")
		if target, err := r.base.Parse(href); err == nil && r.pre == 0 && href != "" && href[0] != '#' && strings.HasPrefix(target.Scheme, "http") {
			r.link = target.String()
			r.write("[")
		}
	}
}

func (r *rendering) close(element atom.Atom) {
	switch {
	case element == atom.Pre && r.pre > 0:
		r.pre--
		r.endLines(1)
		r.write("```")
	case element == atom.A && r.link != "":
		r.write("](" + r.link + ")")
		r.link = ""
	}
	r.separate(element)
}

// separate writes what belongs at both ends of an element.
func (r *rendering) separate(element atom.Atom) {
	switch element {
	case atom.P, atom.Pre, atom.Table, atom.Ul, atom.Ol, atom.Blockquote, atom.Title, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		r.endLines(2)
	case atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Hr, atom.Section, atom.Article, atom.Header, atom.Footer, atom.Summary:
		r.endLines(1)
	case atom.Code:
		if r.pre == 0 {
			r.write("`")
		}
	}
}

func (r *rendering) endLines(n int) {
	if bytes.HasSuffix(r.out, []byte("\n- ")) {
		return // a list item that opens with a paragraph
	}
	r.out = bytes.TrimRight(r.out, " ")
	for !bytes.HasSuffix(r.out, []byte("\n\n"[:n])) {
		r.write("\n")
	}
}

func (r *rendering) text(text string) {
	if r.pre > 0 {
		r.write(text)
		return
	}
	for _, c := range []byte(text) {
		if c > ' ' {
			r.out = append(r.out, c)
		} else if n := len(r.out); n > 0 && r.out[n-1] > ' ' {
			r.out = append(r.out, ' ')
		}
	}
}

func (r *rendering) write(text string) { r.out = append(r.out, text...) }

func attribute(token html.Token, name string) string {
	for _, a := range token.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
