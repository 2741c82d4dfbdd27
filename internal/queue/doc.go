// Package queue holds messages: ready and unacked, in memory and on disk, with
// their consumers, deadlines and limits.
//
// What must stay true:
//
//   - A queue is a struct behind a mutex. It has no goroutine and no timer, and
//     no disk or socket I/O happens under its lock.
//   - Every change to a persistent message of a durable queue is in the journal's
//     buffer before that lock is released, so the journal has each queue's changes
//     in order. All changes made under one [Work]'s locks form one record.
//   - Replaying a record twice changes nothing. That lets a checkpoint look at
//     one queue at a time while the node runs on.
//   - Locks are taken in this order: topology, queues by id, a [Sink]'s own lock,
//     then the leaves (journal, timers, pager).
//
// Each priority level is a log of blocks. A block is a run of consecutive
// messages, encoded back to back in one buffer, with a few bits of state for
// each. Messages never move: delivery, requeue and settlement flip bits, and a
// block goes when its last message does. The buffer can be written to a segment
// and dropped at any time, whatever state its messages are in, so a backlog and
// a pile of unacked messages cost memory per block rather than per message.
package queue
