// Package wire is the codec of AMQP 0-9-1 as RabbitMQ speaks it: frames,
// methods, properties and field tables. It does no I/O.
//
// The verbs say who owns the bytes:
//
//   - Parse returns views into its input, valid as long as the input is, and
//     does not allocate. So do the accessors of [Address], [Properties],
//     [Table], [Array] and [Field], which are encoded bytes, not decoded values.
//   - Decode copies everything it keeps.
//   - Append and With work like the built-in append: they return dst extended,
//     and allocate only if dst lacks room.
//
// Bytes from a peer are validated once, on arrival, and every error about them
// is an [*Error]. Accessors trust that check, but stop short rather than panic
// on bytes that never had it.
package wire

//go:generate go run ./gen
