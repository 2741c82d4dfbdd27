package queue

// judgeAll carries out a batch's verdicts. A requeue that takes a classic queue over
// its limit drops the head before any consumer is served, as in RabbitMQ.
func (q *Queue) judgeAll(w *Work, settlements []Settlement) {
	requeued := false
	for _, s := range settlements {
		q.judge(w, s)
		requeued = requeued || s.Verdict.Requeues()
	}
	if requeued && !q.cfg.Quorum {
		q.trim(w)
	}
}

// judge carries out a verdict.
func (q *Queue) judge(w *Work, s Settlement) {
	if s.Verdict == Abandon && s.By != nil && s.By == q.active {
		q.retire(s.By)
	}
	for b, part := range q.split(s.Span) {
		switch s.Verdict {
		case Ack:
			q.settle(w, b, part)
		case reaped:
			b.saved.Entangle()
			q.settle(w, b, part)
		case Moved:
			b.saved.Entangle()
			if part = b.readyIn(part); part.Mask != 0 {
				q.settle(w, b, part)
			}
		case UnsendNew:
			b.mark(part).unseen |= part.Mask
			q.restore(b, part)
		case Unsend:
			b.level.unlist()
			q.restore(b, part)
		case Fail:
			q.requeue(w, b, part, q.cfg.RetryFailed)
		case Return:
			q.requeue(w, b, part, q.cfg.RetryReturned)
		case Abandon:
			q.requeue(w, b, part, q.cfg.RetryAbandoned)
		case Reject:
			q.kill(w, b, part, Rejected)
		}
	}
	n := s.Len()
	switch s.Verdict {
	case reaped:
		q.reaping--
		q.reaped++
		q.dying = q.dying[1:]
		return
	case Moved:
		return
	case Ack:
		if s.By == nil || !s.By.CountedNoAck {
			q.counters.Acked += uint64(n)
		}
	case Fail, Return, Abandon:
		q.counters.Requeued += uint64(n)
	case Reject, Unsend, UnsendNew:
	}
	q.unacked -= n
	if c := s.By; c != nil {
		if c.unacked -= n; c.unacked == 0 && c == q.active && q.successor != nil {
			q.elect()
		}
	}
}

// entangle is for the settlements of a transaction, before they are made.
func (q *Queue) entangle(settlements []Settlement) {
	for _, s := range settlements {
		for b := range q.split(s.Span) {
			b.saved.Entangle()
		}
	}
}

// settle removes live messages for good, and records it.
func (q *Queue) settle(w *Work, b *block, s Span) {
	w.logSpan(opRemove, q, b.loggedIn(s), 0)
	q.remove(b, s)
}

// requeue makes unacked messages ready again, or hands them over for a
// retry, bar those that have now been returned too often.
func (q *Queue) requeue(w *Work, b *block, s Span, retry bool) {
	spent := s.only(0)
	if q.cfg.countsReturns() {
		b.countReturn(s)
		w.logReturns(q, b, b.loggedIn(s))
		for r := range s.refs() {
			if b.returns(r) > q.cfg.DeliveryLimit {
				spent.Mask |= r.Span().Mask
			}
		}
	}
	q.watch(b, s, retry, w.now)
	if back := s.only(^spent.Mask); back.Mask != 0 && retry {
		q.kill(w, b, back, Retry)
	} else if back.Mask != 0 {
		q.giveBack(b, back)
	}
	if spent.Mask != 0 {
		q.kill(w, b, spent, DeliveryLimit)
	}
}
