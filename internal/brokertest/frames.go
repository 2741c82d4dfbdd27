package brokertest

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/wire"
)

// Frame encodes a frame of any type around any payload.
func Frame(typ byte, channel uint16, payload []byte) []byte {
	return append(append(wire.AppendFrameHeader(nil, typ, channel, len(payload)), payload...), wire.FrameEnd)
}

// MethodFrame encodes a method as a frame.
func MethodFrame(channel uint16, method wire.Method) []byte {
	return wire.AppendMethod(nil, channel, method)
}

// HeaderFrame encodes a content header. Nil stands for no properties.
func HeaderFrame(channel uint16, bodySize int, props wire.Properties) []byte {
	if props == nil {
		props = wire.BasicProperties{}.Append(nil)
	}
	return wire.AppendContentHeader(nil, channel, bodySize, props)
}

// MessageFrames encodes a publish with its content, in frames that any tuning allows.
func MessageFrames(channel uint16, publish wire.BasicPublish, props wire.Properties, body string) []byte {
	const smallestFrameMax = 4096
	frames := slices.Concat(MethodFrame(channel, &publish), HeaderFrame(channel, len(body), props))
	return wire.AppendBody(frames, channel, []byte(body), smallestFrameMax)
}

// Table encodes a literal, and panics if a value has no field type.
func Table(fields map[string]any) wire.Table {
	table, err := wire.TableOf(fields)
	if err != nil {
		panic(err)
	}
	return table
}
