package loop

import (
	"context"
	"slices"
	"sync"
)

// task is something that the session does next. One with no run is a prompt: it
// starts a turn, or joins the one that is under way.
type task struct {
	run func(context.Context)
	// typed is what the operator typed for it, if anything.
	typed string
}

// queue holds tasks in order, and never blocks or drops one.
type queue struct {
	mu    sync.Mutex
	tasks []task
	// ready holds a token while there may be a task.
	ready chan struct{}
}

func newQueue() *queue { return &queue{ready: make(chan struct{}, 1)} }

func (q *queue) push(t task) { q.change(func() { q.tasks = append(q.tasks, t) }) }

func (q *queue) pushFront(t task) { q.change(func() { q.tasks = slices.Insert(q.tasks, 0, t) }) }

func (q *queue) change(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	if len(q.tasks) > 0 {
		select {
		case q.ready <- struct{}{}:
		default:
		}
	}
}

func (q *queue) pop() (t task, ok bool) {
	q.change(func() {
		if ok = len(q.tasks) > 0; ok {
			t, q.tasks = q.tasks[0], q.tasks[1:]
		}
	})
	return t, ok
}

// typed lists the prompts and commands that wait.
func (q *queue) typed() (lines []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.tasks {
		if t.typed != "" {
			lines = append(lines, t.typed)
		}
	}
	return lines
}

// takePrompts removes and returns the prompts that wait.
func (q *queue) takePrompts() (prompts []string) {
	q.change(func() {
		for _, t := range q.tasks {
			if t.run == nil {
				prompts = append(prompts, t.typed)
			}
		}
		q.tasks = slices.DeleteFunc(q.tasks, func(t task) bool { return t.run == nil })
	})
	return prompts
}
