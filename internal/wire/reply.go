package wire

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// ReplyCode says why a channel or connection closes, or a message returns.
type ReplyCode uint16

// ReplySuccess is the code of an orderly close.
const ReplySuccess ReplyCode = 200

// The codes that close a channel or return a message.
const (
	ContentTooLarge    ReplyCode = 311
	NoRoute            ReplyCode = 312
	NoConsumers        ReplyCode = 313
	AccessRefused      ReplyCode = 403
	NotFound           ReplyCode = 404
	ResourceLocked     ReplyCode = 405
	PreconditionFailed ReplyCode = 406
)

// The codes that close a connection.
const (
	ConnectionForced ReplyCode = 320
	InvalidPath      ReplyCode = 402
	FrameError       ReplyCode = 501
	SyntaxError      ReplyCode = 502
	CommandInvalid   ReplyCode = 503
	ChannelError     ReplyCode = 504
	UnexpectedFrame  ReplyCode = 505
	ResourceError    ReplyCode = 506
	NotAllowed       ReplyCode = 530
	NotImplemented   ReplyCode = 540
	InternalError    ReplyCode = 541
)

var replyNames = map[ReplyCode]string{
	ReplySuccess:       "REPLY_SUCCESS",
	ContentTooLarge:    "CONTENT_TOO_LARGE",
	NoRoute:            "NO_ROUTE",
	NoConsumers:        "NO_CONSUMERS",
	AccessRefused:      "ACCESS_REFUSED",
	NotFound:           "NOT_FOUND",
	ResourceLocked:     "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED",
	ConnectionForced:   "CONNECTION_FORCED",
	InvalidPath:        "INVALID_PATH",
	FrameError:         "FRAME_ERROR",
	SyntaxError:        "SYNTAX_ERROR",
	CommandInvalid:     "COMMAND_INVALID",
	ChannelError:       "CHANNEL_ERROR",
	UnexpectedFrame:    "UNEXPECTED_FRAME",
	ResourceError:      "RESOURCE_ERROR",
	NotAllowed:         "NOT_ALLOWED",
	NotImplemented:     "NOT_IMPLEMENTED",
	InternalError:      "INTERNAL_ERROR",
}

// String returns the name that starts a reply text, such as NOT_FOUND.
func (c ReplyCode) String() string {
	if name, ok := replyNames[c]; ok {
		return name
	}
	return fmt.Sprintf("REPLY_%d", uint16(c))
}

// Error is a protocol error: what a peer is told in a close.
type Error struct {
	Code   ReplyCode
	Detail string
}

// Errorf returns an Error with a formatted detail.
func Errorf(code ReplyCode, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Error returns the whole text, as in "NOT_FOUND - no queue 'q' in vhost '/'".
func (e *Error) Error() string { return e.Code.String() + " - " + e.Detail }

// ReplyText returns the text as a close can carry it: valid UTF-8 that fits a
// short string, ending in "..." if it had to be cut.
func (e *Error) ReplyText() string {
	const ellipsis = "..."
	text := strings.ToValidUTF8(e.Error(), string(utf8.RuneError))
	if len(text) <= MaxShortString {
		return text
	}
	end := MaxShortString - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// ClosesConnection reports whether the code's reach is the connection rather
// than one channel.
func (e *Error) ClosesConnection() bool {
	return e.Code >= FrameError || e.Code == ConnectionForced || e.Code == InvalidPath
}
