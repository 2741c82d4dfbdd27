// Package version says which build this is.
package version

// number is set by the linker for a release.
var number = "0.1.0"

// Number returns the version, without a leading v.
func Number() string { return number }

// RabbitMQ is the version of RabbitMQ whose behaviour Leveret follows. Tools read
// it from the HTTP API to decide what they may ask for.
const RabbitMQ = "4.2.5"
