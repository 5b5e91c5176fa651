package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) stmts(stmts []*syntax.Stmt, s scope) {
	for _, stmt := range stmts {
		w.stmt(stmt, s)
	}
}

func (w *walker) stmt(stmt *syntax.Stmt, s scope) {
	if !w.spend(0, s) {
		return
	}
	if stmt.Background {
		s = s.subshell()
		s.concurrent = true
	}
	// A long list is a deep tree, which is not nesting that anyone sees.
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && len(stmt.Redirs) == 0 {
		w.list(list, s)
		return
	}
	s.depth++
	step := Step{FedFrom: len(w.Steps)}
	if s.fedFrom >= 0 {
		step.FedFrom = s.fedFrom
	}
	for _, redirect := range stmt.Redirs {
		w.redirect(redirect, &step, &s)
	}
	switch command := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		step.Source = source(command, s)
		w.assign(command.Assigns, &step, s)
		for _, word := range command.Args {
			step.Words = append(step.Words, w.fields(word, s)...)
		}
		w.call(step, s)
	case *syntax.DeclClause:
		step.Source, step.Words = source(command, s), []Word{{Text: command.Variant.Value}}
		w.assign(command.Args, &step, s)
		w.emit(step, s)
	default:
		if len(stmt.Redirs) > 0 {
			step.Source, s.fedFrom = source(stmt.Redirs[0], s), step.FedFrom
			w.emit(step, s)
		}
		if command != nil {
			w.compound(command, s)
		}
	}
}

func source(node syntax.Node, s scope) string {
	end := min(int(node.End().Offset()), len(s.text))
	return s.text[min(int(node.Pos().Offset()), end):end]
}

func (w *walker) list(list *syntax.BinaryCmd, s scope) {
	if list.Op != syntax.Pipe && list.Op != syntax.PipeAll {
		w.stmts([]*syntax.Stmt{list.X, list.Y}, s)
		return
	}
	s.concurrent = true
	first := len(w.Steps)
	w.stmt(list.X, s.subshell())
	if s.fedFrom < 0 {
		s.fedFrom = first
	}
	s.input = nil
	w.stmt(list.Y, s.subshell())
}

func (w *walker) compound(command syntax.Command, s scope) {
	switch command := command.(type) {
	case *syntax.Subshell:
		s = s.subshell()
	case *syntax.WhileClause:
		s.repeated = true
	case *syntax.ForClause:
		if loop, ok := command.Loop.(*syntax.WordIter); ok {
			w.Defined[loop.Name.Value] = true
			step := Step{Source: source(loop, s), FedFrom: len(w.Steps)}
			for _, item := range loop.Items {
				step.Values = append(step.Values, w.fields(item, s)...)
			}
			w.emit(step, s)
		} else {
			w.within(command.Loop, s)
		}
		s.repeated = true
		w.stmts(command.Do, s)
		return
	case *syntax.CoprocClause:
		s.concurrent = true
	case *syntax.FuncDecl:
		w.Redefines = true
		s = s.subshell()
		s.repeated, s.concurrent = true, false
		if command.Name != nil {
			s.function = command.Name.Value
		}
	}
	w.within(command, s)
}

// within finds the statements anywhere beneath node.
func (w *walker) within(node syntax.Node, s scope) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			w.stmt(node, s)
		case *syntax.CmdSubst:
			w.stmts(node.Stmts, s.subshell())
		case *syntax.ProcSubst:
			w.stmts(node.Stmts, s.subshell())
		default:
			return true
		}
		return false
	})
}

func (w *walker) assign(assigns []*syntax.Assign, step *Step, s scope) {
	for _, assign := range assigns {
		if assign.Value == nil || assign.Index != nil {
			w.within(assign, s)
		} else {
			value := w.word(assign.Value.Parts, s)
			step.Values = append(step.Values, value)
			if name, _, ok := strings.Cut(value.Text, "="); ok && assign.Name == nil {
				w.Defined[name] = true
			}
		}
		if assign.Name != nil {
			w.Defined[assign.Name.Value] = true
		}
	}
}

func (w *walker) redirect(redirect *syntax.Redirect, step *Step, s *scope) {
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		s.input = new(w.heredoc(redirect, *s))
		return
	}
	target := w.word(redirect.Word.Parts, *s)
	switch redirect.Op {
	case syntax.WordHdoc:
		s.input = &target
	case syntax.RdrIn:
		step.Reads, s.input = append(step.Reads, target), nil
	case syntax.DplIn:
	case syntax.DplOut:
		if strings.Trim(target.Text, "0123456789-") != "" {
			step.Writes = append(step.Writes, target)
		}
	default:
		step.Writes = append(step.Writes, target)
	}
}

func (w *walker) emit(step Step, s scope) {
	step.Dir, step.Repeated, step.Concurrent, step.Function = *s.dir, s.repeated, s.concurrent, s.function
	w.Steps = append(w.Steps, step)
}
