package amqp

import (
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// missedBeats is how many half intervals of silence end a connection.
const missedBeats = 5

// startHeartbeats replaces the handshake's timer with one that fires every half
// interval, to send a heartbeat if nothing else went out and to check for life.
func (c *conn) startHeartbeats() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	half := c.client.heartbeat / 2
	if half == 0 {
		return
	}
	var received, sent int64
	silent := 0
	c.timer = time.AfterFunc(half, func() {
		c.mu.Lock()
		if c.closing {
			c.mu.Unlock()
			return
		}
		if silent++; c.received.Load() != received || c.paused.Load() {
			received, silent = c.received.Load(), 0
		}
		if silent >= missedBeats {
			c.abortLocked(dropped(fmt.Sprintf("missed heartbeats from the client, whose interval is %s", c.client.heartbeat)))
		} else if now := c.sent.Load(); now != sent || c.writing {
			sent = now
		} else {
			c.out.buf = wire.AppendHeartbeat(c.out.buf)
			sent += wire.FrameOverhead
		}
		c.timer.Reset(half)
		c.mu.Unlock()
		c.Flush(true)
	})
}
