// These targets feed a whole broker what reaches it from outside: a client's
// bytes, a request, a definitions file.
package fuzz_test

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/wire"
)

// FuzzConnection sends a broker any bytes, in writes of any size: from the protocol
// header on, or after a login that succeeds.
func FuzzConnection(f *testing.F) {
	for i, session := range sessions() {
		f.Add(session, true, uint8(i*7))
	}
	f.Add(slices.Concat(on1(&wire.BasicPublish{}), bt.HeaderFrame(1, 16<<20, nil),
		wire.AppendFrameHeader(nil, wire.FrameBody, 1, 100<<10), []byte("large")), true, uint8(0))
	f.Add(asGuest, false, uint8(1))
	f.Add(logIn("AMQPLAIN", string(bt.Table(args{"LOGIN": "guest", "PASSWORD": "guest"}))), false, uint8(0))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), false, uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, loggedIn bool, writeSize uint8) {
		withClient(t, func(t *testing.T, client io.Writer) {
			if loggedIn {
				_, err := client.Write(asGuest)
				bt.Must(t, err)
			}
			for piece := range slices.Chunk(stream, cmp.Or(int(writeSize), len(stream)+1)) {
				_, _ = client.Write(piece) // the broker may have hung up
			}
		})
	})
}

// FuzzChannels logs in, and sends frames that are well formed whatever they hold,
// which lets the fuzzer add, drop and resize them. The input is split at each
// frame-end octet, into a type, a channel and a payload. A heartbeat stands for a
// pause, of a tenth of a second for each number of its channel.
func FuzzChannels(f *testing.F) {
	for _, seed := range sessions() {
		var script []byte
		for len(seed) > 0 {
			typ, channel, size := wire.ParseFrameHeader(seed)
			script = append(append(script, typ, byte(channel)), seed[wire.FrameHeaderSize:wire.FrameOverhead+size]...)
			seed = seed[wire.FrameOverhead+size:]
		}
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		withClient(t, func(t *testing.T, client io.Writer) {
			_, err := client.Write(asGuest)
			bt.Must(t, err)
			var batch []byte
			for frame := range bytes.SplitSeq(append(script[:len(script):len(script)], wire.FrameEnd, wire.FrameHeartbeat, 0), []byte{wire.FrameEnd}) {
				switch {
				case len(frame) < 2:
				case frame[0] != wire.FrameHeartbeat:
					batch = append(batch, bt.Frame(frame[0], uint16(frame[1]), frame[2:])...)
				default:
					bubble.WantInProportion(t, len(script), func() {
						_, _ = client.Write(batch) // the broker may have hung up
						synctest.Wait()
					})
					batch = nil
					time.Sleep(time.Duration(frame[1]%16) * 100 * time.Millisecond)
				}
			}
		})
	})
}

// withClient has a client talk to a new broker and hang up. All that the broker
// says must be well formed. It must then serve another client, restart, and give
// back all of its memory.
func withClient(t *testing.T, talk func(t *testing.T, client io.Writer)) {
	bubble.Run(t, func(t *testing.T) {
		node := bubble.Start(t, broker.Options{})
		socket, heard := node.Socket(), make(chan []byte, 1)
		defer socket.Close()
		go func() {
			output, _ := io.ReadAll(socket) // it ends when either side closes
			heard <- output
		}()
		talk(t, socket)
		synctest.Wait()
		bt.Must(t, socket.CloseWrite())
		checkOutput(t, bt.Receive(t, "the broker to hang up", heard))
		synctest.Wait()
		bt.Equal(t, "sessions left open", len(node.Core.Sessions()), 0)

		ch := node.Channel()
		queue := ch.DeclareQueue("", bt.Exclusive, nil)
		ch.Put(queue, "still served")
		ch.WantQueue(queue, "still served")
		bt.Must(t, ch.Conn.Close())

		// The journal, not a checkpoint, must bring back whatever was done.
		restarted := bubble.Start(t, broker.Options{FS: node.Crash()})
		bt.Must(t, restarted.Close())

		node.Call("DELETE", "/api/vhosts/%2F", "")
		bt.Must(t, node.Close())
		bt.Equal(t, "bytes on loan once all is deleted", node.Core.Pool().Used(), 0)
	})
}

func checkOutput(t *testing.T, output []byte) {
	if string(output) == wire.ProtocolHeader {
		return
	}
	for owed := uint64(0); len(output) > 0; {
		if len(output) < wire.FrameOverhead {
			t.Fatalf("the output ends in %q", output)
		}
		typ, _, size := wire.ParseFrameHeader(output)
		end := wire.FrameHeaderSize + int(size)
		if end >= len(output) || output[end] != wire.FrameEnd || (typ == wire.FrameBody) != (owed > 0) && typ != wire.FrameHeartbeat {
			t.Fatalf("a frame is malformed or out of place: %.200q", output)
		}
		payload := output[wire.FrameHeaderSize:end]
		switch output = output[end+1:]; typ {
		case wire.FrameMethod:
			method, err := wire.DecodeMethod(payload)
			bt.Must(t, err)
			switch m := method.(type) {
			case *wire.ConnectionClose:
				checkReply(t, m.ReplyCode, m.ReplyText)
			case *wire.ChannelClose:
				checkReply(t, m.ReplyCode, m.ReplyText)
			}
		case wire.FrameHeader:
			_, bodySize, props, err := wire.ParseContentHeader(payload)
			bt.Must(t, err)
			bt.Must(t, new(wire.BasicProperties).Decode(props))
			owed = bodySize
		default:
			owed -= uint64(size)
		}
	}
}

func checkReply(t *testing.T, code wire.ReplyCode, text string) {
	if _, cause, _ := strings.Cut(text, " - "); code == wire.InternalError || cause == "" {
		t.Fatalf("closed with %d %q, which does not name the client's mistake", code, text)
	}
}
