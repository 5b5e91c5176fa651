package jail

import (
	"sync"
	"time"
)

// clock is a timeout that stands still while anybody holds it.
type clock struct {
	mutex sync.Mutex
	// timer is nil without a timeout.
	timer *time.Timer
	left  time.Duration
	since time.Time
	holds int
}

func newClock(timeout time.Duration, expire func()) *clock {
	c := &clock{left: timeout, since: time.Now()}
	if timeout > 0 {
		c.timer = time.AfterFunc(timeout, expire)
	}
	return c
}

func (c *clock) pause() (resume func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.holds++; c.holds == 1 && c.timer != nil {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
	return sync.OnceFunc(func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.holds--; c.holds == 0 && c.timer != nil {
			c.since = time.Now()
			c.timer.Reset(c.left)
		}
	})
}

func (c *clock) paused() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.holds > 0
}
