package scale_test

import (
	"bytes"
	"os/exec"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// BenchmarkReplay times leveret replay on a million persistent messages that are
// on disk, until the moves are durable. Meanwhile a bystander sends itself a
// persistent message every millisecond, and waits for the confirm and the delivery.
func BenchmarkReplay(b *testing.B) {
	const count, batch = 1_000_000, 1000
	for _, kind := range []string{"strays", "dead-letters"} {
		b.Run(kind, func(b *testing.B) {
			n := serve(b)
			ch, publisher := n.Channel(b), n.Raw(b)
			var waits []time.Duration
			var cpu time.Duration
			for b.Loop() {
				b.StopTimer()
				template := ch.BaseTemplate()
				frames := appendMessage(nil, template.Exchange, "order.created", nil, make([]byte, bodySize))
				if kind == "dead-letters" {
					template.Work = ch.Queue(amqp.Table{"x-dead-letter-exchange": template.Alternate})
					ch.Bind(template.Work, template.Exchange, "order.created")
				}
				for range count / batch {
					publisher.Write(bytes.Repeat(frames, batch))
				}
				publisher.Sync()
				if kind == "dead-letters" {
					rejectAll(n.Raw(b), template.Work, count)
				}
				ch.WantReady(template.Strays, count)
				ch.Bind(template.Work, template.Exchange, "order.created")

				bystander, replayed := newBystander(ch), make(chan error)
				before := n.cpu()
				b.StartTimer()
				go func() { replayed <- exec.Command(n.binary, "replay", template.Strays, "--url", n.url).Run() }()
				waits = append(waits, bystander.until(b, replayed)...)
				b.StopTimer()
				cpu += n.cpu() - before
				bt.Equal(b, "messages moved and left", []int{ch.Delete(template.Work), ch.Delete(template.Strays)}, []int{count, 0})
				b.StartTimer()
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "msgs/s")
			b.ReportMetric(float64(cpu)/float64(count*b.N), "cpu-ns/msg")
			b.ReportMetric(n.peakMemory(), "peak-MiB")
			reportWaits(b, "bystander", waits)
		})
	}
}

func rejectAll(r *bt.Raw, queue string, count int) {
	const prefetch = 1000
	r.Call(&wire.BasicQos{PrefetchCount: prefetch})
	r.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "c"})
	for tag := 1; tag <= count; tag++ {
		r.Next()
		if r.Content(); tag%prefetch == 0 {
			r.Send(&wire.BasicNack{DeliveryTag: uint64(tag), Multiple: true})
		}
	}
	r.Call(&wire.BasicCancel{ConsumerTag: "c"})
}

type bystander struct {
	ch       *bt.Channel
	queue    string
	consumer *bt.Consumer
}

func newBystander(ch *bt.Channel) bystander {
	queue := ch.Queue(nil)
	return bystander{ch, queue, ch.SubscribeNoAck(queue)}
}

// until returns how long each round trip took until something was done.
func (s bystander) until(b *testing.B, done <-chan error) (waits []time.Duration) {
	for {
		select {
		case err := <-done:
			bt.Must(b, err)
			return waits
		case <-time.After(time.Millisecond):
			began := time.Now()
			s.ch.Put(s.queue, "ping")
			s.consumer.Next("ping")
			waits = append(waits, time.Since(began))
		}
	}
}
