package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/leveret-mq/leveret/internal/wire"
)

// failure is an error as a client is told of it, in RabbitMQ's form.
type failure struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

// terseFailure has a reason that RabbitMQ's clients compare, so what would help
// a person is in a field of its own.
type terseFailure struct {
	*failure
	Detail string `json:"detail"`
}

func (f *terseFailure) Unwrap() error { return f.failure }

// absent is the error for the thing that a path names.
func absent(what string) error {
	return &terseFailure{&failure{http.StatusNotFound, "Object Not Found", "Not Found"}, "no " + what}
}

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &failure{http.StatusNotFound, "not_found", fmt.Sprintf(format, args...)}
}

// refused is for a caller who is logged in and lacks a right. RabbitMQ answers
// that with 401 rather than 403, and spells it unlike a failed login.
func refused(format string, args ...any) error {
	return &failure{http.StatusUnauthorized, "not_authorised", fmt.Sprintf(format, args...)}
}

func unavailable(format string, args ...any) error {
	return &failure{http.StatusServiceUnavailable, "service_unavailable", fmt.Sprintf(format, args...)}
}

// unbuilt is RabbitMQ's paths under /api for what Leveret does not have.
var unbuilt = map[string]string{
	"shovels": "shovels", "federation-links": "federation", "stream": "streams", "traces": "firehose tracer",
	"feature-flags": "feature flags", "deprecated-features": "deprecated features", "extensions": "plugins",
}

func noSuchPath(path []string) error {
	if len(path) > 1 && path[0] == "api" && unbuilt[path[1]] != "" {
		return notFound("Leveret has no %s", unbuilt[path[1]])
	}
	return notFound("no such path; /api/openapi.json lists them")
}

// failureOf gives any error its status.
func failureOf(err error) *failure {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		switch e.Code {
		case wire.NotFound:
			err = notFound("%s", e.Detail)
		case wire.AccessRefused, wire.NotAllowed:
			err = refused("%s", e.Detail)
		case wire.InternalError, wire.ResourceError:
			err = unavailable("%s", e.Detail)
		default:
			err = badRequest("%s", e.Detail)
		}
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &failure{http.StatusRequestEntityTooLarge, "payload_too_large", fmt.Sprintf("the body is larger than the limit of %d bytes", e.Limit)}
	}
	return &failure{http.StatusInternalServerError, "internal_error", err.Error()}
}
