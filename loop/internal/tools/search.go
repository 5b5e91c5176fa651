package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/proofcage/proofcage/loop/event"
)

const (
	maxPattern   = 4096
	maxBranches  = 32 // matching backtracks at each alternative and each **
	maxMatchLine = 300
)

type globArgs struct {
	Pattern string `json:"pattern" min:"1" desc:"Such as *.go or src/**/*.{ts,tsx}."`
	Path    string `json:"path,omitempty" desc:"Directory to search."`
}

func (w *workspace) planGlob(args globArgs) (Action, error) {
	// Its fixed directories are a path like any other, and may not lead out either.
	base, pattern := doublestar.SplitPattern(args.Pattern)
	anchored := strings.Contains(args.Pattern, "/")
	if !path.IsAbs(base) {
		base = cmp.Or(args.Path, ".") + "/" + base
	}
	root, err := w.Files.Resolve(base)
	if err != nil {
		return Action{}, err
	}
	matches, err := matcher(cmp.Or(pattern, "**"), anchored)
	if err != nil {
		return Action{}, invalid("pattern", "%v", err)
	}
	return reading(titleIn(args.Pattern, args.Path), root, func(ctx context.Context) (string, error) {
		names, err := w.filesUnder(ctx, root, matches)
		if err != nil {
			return "", err
		}
		var out page
		for i, name := range names {
			if !out.add("%s", event.Line(name)) {
				return out.String() + fmt.Sprintf("[%d more left out; narrow the pattern]\n", len(names)-i), nil
			}
		}
		return cmp.Or(out.String(), "No files match."), nil
	}), nil
}

func titleIn(pattern, dir string) string {
	if dir == "" || dir == "." {
		return pattern
	}
	return pattern + " in " + dir
}

// matcher compiles a glob. Unless it is anchored it matches a name at any depth.
func matcher(pattern string, anchored bool) (func(string) bool, error) {
	if len(pattern) > maxPattern || strings.Count(pattern, ",")+strings.Count(pattern, "{")+2*strings.Count(pattern, "**") > maxBranches {
		return nil, errors.New("is too long or has too many alternatives")
	}
	if !doublestar.ValidatePattern(pattern) {
		return nil, errors.New("is not a valid glob")
	}
	return func(name string) bool {
		if !anchored {
			name = path.Base(name)
		}
		return doublestar.MatchUnvalidated(pattern, name)
	}, nil
}

// filesUnder lists, in order, the files that match by their path from root. What
// is ignored is left out, unless root itself is: then it was asked for by name.
func (w *workspace) filesUnder(ctx context.Context, root string, matches func(string) bool) ([]string, error) {
	info, err := fs.Stat(w.Files, root)
	if err != nil {
		return nil, plainly(root, err)
	}
	if !info.IsDir() {
		return []string{root}, nil
	}
	all, err := w.List()
	if err != nil {
		return nil, err
	}
	prefix := strings.TrimPrefix(root+"/", "./")
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(names) == 0 && root != "." {
		err = fs.WalkDir(w.Files, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return ctx.Err() // an unreadable directory is passed over
		})
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return ctx.Err() != nil || !matches(name[len(prefix):]) || w.Files.Masked(name) || !w.MayRead(name)
	})
	slices.Sort(names)
	return names, cmp.Or(err, ctx.Err())
}

type grepArgs struct {
	Pattern    string `json:"pattern" min:"1" desc:"Regular expression (RE2), matched within a line."`
	Path       string `json:"path,omitempty" desc:"File or directory to search."`
	Glob       string `json:"glob,omitempty" desc:"Only files that match, such as *.py."`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty" min:"0" max:"20" desc:"Lines to show around each match."`
	FilesOnly  bool   `json:"files_only,omitempty"`
}

func (w *workspace) planGrep(args grepArgs) (Action, error) {
	root, err := w.Files.Resolve(cmp.Or(args.Path, "."))
	if err != nil {
		return Action{}, err
	}
	matches, err := matcher(cmp.Or(args.Glob, "*"), strings.Contains(args.Glob, "/"))
	if err != nil {
		return Action{}, invalid("glob", "%v", err)
	}
	if len(args.Pattern) > maxPattern {
		return Action{}, invalid("pattern", "is longer than %d bytes", maxPattern)
	}
	flags := ""
	if args.IgnoreCase {
		flags = "(?i)"
	}
	pattern, err := regexp.Compile(flags + args.Pattern)
	if err != nil {
		return Action{}, invalid("pattern", "does not compile (%v): put a backslash before a character that is meant literally", err)
	}
	return reading(titleIn(args.Pattern, args.Path), root, func(ctx context.Context) (string, error) {
		names, err := w.filesUnder(ctx, root, matches)
		if err != nil {
			return "", err
		}
		return w.grep(ctx, names, pattern, args)
	}), nil
}

// grep searches the redacted view, or a pattern could spell out a secret by trial.
func (w *workspace) grep(ctx context.Context, names []string, pattern *regexp.Regexp, args grepArgs) (string, error) {
	var out page
	var tooLarge []string
	literal, _ := pattern.LiteralPrefix()
	for _, name := range names {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		target, err := w.Files.Resolve(name)
		if err != nil || !w.MayRead(target) {
			continue // a link to something that may not be read
		}
		raw, err := w.load(target)
		if errors.Is(err, errTooLarge) {
			tooLarge = append(tooLarge, event.Line(name))
		}
		doc := decode(raw, w.Redactor)
		if doc == nil && len(names) == 1 {
			return describeBinary(name, raw, int64(len(raw))), nil
		}
		if doc != nil && doc.view != "" && strings.Contains(doc.view, literal) {
			grepFile(ctx, &out, event.Line(name), strings.Split(strings.TrimSuffix(doc.view, "\n"), "\n"), pattern, args)
		}
		if out.full {
			return out.String() + "[more matches left out; narrow the search]\n", nil
		}
	}
	text := cmp.Or(out.String(), "No matches.\n")
	if tooLarge != nil {
		text += fmt.Sprintf("[not searched, being over %d MiB: %s]\n", maxFile>>20, clip(strings.Join(tooLarge, ", "), maxMatchLine))
	}
	return text, ctx.Err()
}

func grepFile(ctx context.Context, out *page, name string, lines []string, pattern *regexp.Regexp, args grepArgs) {
	next, until := 0, 0 // the first line not yet shown, and the end of the last match's context
	for i := 0; i < len(lines) && !out.full && ctx.Err() == nil; i++ {
		at := pattern.FindStringIndex(lines[i])
		switch {
		case at != nil && args.FilesOnly:
			out.add("%s", name)
			return
		case at != nil:
			for before := max(next, i-args.Context); before < i; before++ {
				out.add("%s-%d-%s", name, before+1, clip(lines[before], maxMatchLine))
			}
			out.add("%s:%d:%s", name, i+1, around(lines[i], at[0]))
			next, until = i+1, i+1+args.Context
		case i < until:
			out.add("%s-%d-%s", name, i+1, clip(lines[i], maxMatchLine))
			next = i + 1
		}
	}
}

// around cuts a long line so that the match is in what is left.
func around(line string, match int) string {
	if start := match - maxMatchLine/3; len(line) > maxMatchLine && start > 0 {
		return "…" + clip(strings.ToValidUTF8(line[start:], ""), maxMatchLine)
	}
	return clip(line, maxMatchLine)
}
