package scale_test

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

var (
	delayedCount = flag.Int("delayed", 10_000_000, "how many messages BenchmarkDelay holds")
	watch        = flag.Duration("watch", 150*time.Second, "how long BenchmarkDelay watches them come due; all of ten million take 1000s")
	restart      = flag.Bool("restart", false, "have BenchmarkDelay restart the broker once it holds them")
	headStart    = flag.Duration("head-start", time.Minute, "how long BenchmarkDelay has for publishing before the first is due")
)

// BenchmarkDelay publishes messages with random delays, such that 10,000 come due
// each second, and reports the broker's peak memory and how late they arrive at a
// consumer. It fails if one is early, doubled or missing.
//
// A delay runs from when the broker takes the message, which lies between the
// sending of its batch and the answer to that. Both earliness and lateness count
// from the sending, and lateness only for batches that were answered promptly.
func BenchmarkDelay(b *testing.B) {
	const duePerSecond, batch, prompt = 10_000, 100, 2 * time.Millisecond
	for b.Loop() {
		n := serve(b)
		ch, publisher := n.Channel(b), n.Raw(b)
		exchange := ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
		queue := ch.BoundQueue(exchange, "k")

		// Times count from began. A message's body begins with its number.
		began, random := time.Now(), rand.New(rand.NewPCG(1, 2))
		spread := time.Duration(*delayedCount) * time.Second / duePerSecond
		due, exact := make([]time.Duration, *delayedCount), make([]bool, *delayedCount/batch+1)
		var frames, headers []byte
		body, awaited := make([]byte, bodySize), 0
		for first := 0; first < len(due); first += batch {
			part, now := due[first:min(first+batch, len(due))], time.Since(began)
			frames = frames[:0]
			for i := range part {
				part[i] = (*headStart + time.Duration(random.Int64N(int64(spread))) - now).Truncate(time.Millisecond)
				binary.LittleEndian.PutUint64(body, uint64(first+i))
				headers = wire.Table(headers[:0]).AppendInt64("x-delay", part[i].Milliseconds())
				frames = appendMessage(frames, exchange, "k", headers, body)
			}
			sent := time.Since(began)
			publisher.Write(frames)
			publisher.Sync()
			exact[first/batch] = time.Since(began)-sent < prompt
			for i := range part {
				if part[i] += sent; part[i] < *headStart+*watch {
					awaited++
				}
			}
		}
		took := time.Since(began)
		if took > *headStart {
			b.Fatalf("publishing took %v, so give a longer -head-start", took)
		}
		b.ReportMetric(float64(len(due))/took.Seconds(), "published/s")
		b.ReportMetric(n.peakMemory(), "loaded-MiB")
		if *restart {
			n.restart()
		}
		consumer := n.Raw(b)
		consumer.Call(&wire.BasicConsume{Queue: queue, NoAck: true})
		time.Sleep(*headStart - time.Since(began))

		waits, cpu := make([]time.Duration, 0, awaited), n.cpu()
		for left := awaited; left > 0; {
			consumer.Next()
			number := binary.LittleEndian.Uint64([]byte(consumer.Content().Body[:8]))
			late := time.Since(began) - due[number]
			if due[number] == 0 || late < 0 || time.Since(began) > *headStart+*watch+bt.Patience {
				b.Fatalf("message %d came twice, or %v after its time with %d still awaited", number, late, left)
			}
			if due[number] < *headStart+*watch {
				left--
			}
			if due[number] = 0; exact[number/batch] {
				waits = append(waits, late)
			}
		}
		b.ReportMetric(float64(n.cpu()-cpu)/float64(awaited), "cpu-ns/msg")
		b.ReportMetric(n.peakMemory(), "peak-MiB")
		b.ReportMetric(float64(len(waits)), "timed")
		reportWaits(b, "late", waits)
	}
}
