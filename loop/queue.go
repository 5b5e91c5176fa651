package loop

import (
	"context"
	"slices"
	"sync"
)

// task is something that the session does next. One with a prompt has no run:
// it starts a turn, or joins the one that is under way.
type task struct {
	run    func(context.Context)
	prompt string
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

// prompts lists the prompts that wait.
func (q *queue) prompts() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return promptsOf(q.tasks)
}

// takePrompts removes and returns the prompts that wait.
func (q *queue) takePrompts() (prompts []string) {
	q.change(func() {
		prompts = promptsOf(q.tasks)
		q.tasks = slices.DeleteFunc(q.tasks, func(t task) bool { return t.run == nil })
	})
	return prompts
}

func promptsOf(tasks []task) (prompts []string) {
	for _, t := range tasks {
		if t.run == nil {
			prompts = append(prompts, t.prompt)
		}
	}
	return prompts
}
