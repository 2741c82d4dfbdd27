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

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &failure{http.StatusNotFound, "Object Not Found", fmt.Sprintf(format, args...)}
}

// refused is for a caller who is logged in and lacks a right. RabbitMQ answers
// that with 401 rather than 403, and spells it unlike a failed login.
func refused(format string, args ...any) error {
	return &failure{http.StatusUnauthorized, "not_authorised", fmt.Sprintf(format, args...)}
}

func unavailable(format string, args ...any) error {
	return &failure{http.StatusServiceUnavailable, "service_unavailable", fmt.Sprintf(format, args...)}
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
