package wire

import "testing"

var (
	sampleAddress = AppendAddress(nil, "orders", "orders.eu.created")
	sampleBody    = make([]byte, 16)

	bareProperties = BasicProperties{DeliveryMode: new(uint8(2))}.Append(nil)
	richProperties = BasicProperties{
		ContentType: new("application/json"), DeliveryMode: new(uint8(2)), CorrelationID: new("4f1c9a"),
		MessageID: new("b7d2e0"), Timestamp: new(uint64(1e9)),
		Headers: Table{}.AppendString("tenant", "acme").AppendInt64("attempt", 1).AppendString("traceparent", "00-0af7-b7ad-01"),
	}.Append(nil)
)

// publishFrames returns a message's method and header frames.
func publishFrames(props Properties) []byte {
	frames := AppendMethod(nil, 1, &BasicPublish{Exchange: "orders", RoutingKey: "orders.eu.created"})
	return AppendContentHeader(frames, 1, len(sampleBody), props)
}

// readPublish does what a broker must with the result of publishFrames.
func readPublish(frames []byte, summary *Summary) error {
	_, _, size := ParseFrameHeader(frames)
	if _, _, _, err := ParsePublish(frames[FrameHeaderSize : FrameHeaderSize+size]); err != nil {
		return err
	}
	frames = frames[FrameOverhead+size:]
	_, _, size = ParseFrameHeader(frames)
	_, _, props, err := ParseContentHeader(frames[FrameHeaderSize : FrameHeaderSize+size])
	if err != nil {
		return err
	}
	return props.Scan(summary)
}

func writeDelivery(dst []byte, props Properties) []byte {
	dst = AppendDeliver(dst, 1, "amq.ctag-0123456789abcdefghijkl", 1, false, sampleAddress)
	dst = AppendContentHeader(dst, 1, len(sampleBody), props)
	return AppendBody(dst, 1, sampleBody, 131072)
}

func TestPathOfAMessageDoesNotAllocate(t *testing.T) {
	frames := publishFrames(richProperties)
	buf, headers := make([]byte, 0, 1024), make(Table, 0, 1024)
	same(t, "allocations", testing.AllocsPerRun(10, func() {
		var summary Summary
		must(t, readPublish(frames, &summary))
		tenant, _ := richProperties.Headers().Get("tenant")
		edited := append(headers, summary.Headers...).Append("copy", tenant).AppendInt64("x-delivery-count", 1)
		richProperties.WithHeaders(buf, edited)
		buf = writeDelivery(buf, richProperties)[:0]
		_, _, err := ParseAck(AppendAck(buf, 1, 1, true)[FrameHeaderSize : FrameHeaderSize+ackSize])
		must(t, err)
	}), 0)
}

func BenchmarkMessage(b *testing.B) {
	for _, c := range []struct {
		name  string
		props Properties
	}{{"properties=1", bareProperties}, {"properties=6,headers=3", richProperties}} {
		b.Run("read/"+c.name, func(b *testing.B) {
			frames := publishFrames(c.props)
			var summary Summary
			for b.Loop() {
				if err := readPublish(frames, &summary); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("write/"+c.name, func(b *testing.B) {
			buf := make([]byte, 0, 1024)
			for b.Loop() {
				writeDelivery(buf, c.props)
			}
		})
	}
}

func BenchmarkDecodeMethod(b *testing.B) {
	frame := AppendMethod(nil, 1, &QueueDeclare{Queue: "orders", Arguments: Table{}.AppendInt64("x-message-ttl", 1000)})
	for b.Loop() {
		if _, err := DecodeMethod(frame[FrameHeaderSize : len(frame)-1]); err != nil {
			b.Fatal(err)
		}
	}
}
