package format_test

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/segment"
)

// overclaimed returns a directory whose manifest is sound, but for where it says
// that the three messages of "q" lie. They expire into "dead" hours apart and out
// of order, so that they are read one by one.
func overclaimed(t *testing.T, offset, size int64) stored {
	node := bubble.Start(t, broker.Options{})
	ch := node.Channel()
	ch.DeclareQueue("dead", bt.Durable, nil)
	ch.DeclareQueue("q", bt.Durable, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	for _, m := range [][2]string{{"a", "7200000"}, {"soon", "1000"}, {"b", "10800000"}, {"c", "3600000"}} {
		ch.Send("", "q", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(m[0]), Expiration: m[1]})
	}
	time.Sleep(2 * time.Second)
	ch.WantQueue("dead", "soon") // so the block has an index of deadlines
	bt.Must(t, ch.Conn.Close())
	bt.Must(t, node.Close())

	dir := seedOf(t, node.Core.FS())
	extent := func(offset, size int64) (w codec.Writer) {
		w.Uint(0) // the segment
		w.Int(offset)
		w.Int(size)
		w.Int(3) // rows
		return w
	}
	truth := extent(0, int64(len(dir.segment)))
	bt.Equal(t, "the manifest's mentions of the extent", bytes.Count(dir.Queues, truth), 1)
	dir.Queues, dir.records = bytes.Replace(dir.Queues, truth, extent(offset, size), 1), nil
	return dir
}

func TestAnExtentThatPassesTheEndOfItsSegmentIsDamageAndTakesNoMemory(t *testing.T) {
	for name, c := range map[string]struct {
		offset  int64
		expire  bool
		lost    int
		survive []string
	}{
		"consumed":            {survive: []string{"a", "b", "c"}},
		"expired":             {expire: true, survive: []string{"c"}},
		"wholly past the end": {offset: 1 << 40, lost: 3},
	} {
		t.Run(name, func(t *testing.T) {
			bubble.Run(t, func(t *testing.T) {
				dir := overclaimed(t, c.offset, math.MaxInt32)
				bubble.WantInProportion(t, 4<<10, func() {
					wantCutShort(t, dir, c.lost)
					queue := "q"
					if c.expire {
						queue = "dead"
						bubble.Skip(time.Hour - time.Minute)
					}
					ch := bubble.Start(t, broker.Options{FS: dir.disk(t)}).Channel()
					if c.expire {
						time.Sleep(time.Minute)
					}
					ch.WantQueue(queue, c.survive...)
				})
			})
		})
	}
}

// wantCutShort examines the directory as leveret check does.
func wantCutShort(t *testing.T, dir stored, lost int) {
	e, err := broker.Examine(broker.Options{FS: dir.disk(t), Logger: slog.New(slog.DiscardHandler), MemoryBudget: 64 << 20, Sizes: bubble.Sizes}, dir.Manifest)
	bt.Must(t, err)
	defer e.Close()
	if d := e.Damage; len(d) != 1 || d[0].File != firstSegment || !strings.HasPrefix(d[0].Problem, string(segment.CutShort)) || d[0].Messages != lost {
		t.Errorf("the damage is %+v, want %d messages lost from a file that is cut short", d, lost)
	}
}
