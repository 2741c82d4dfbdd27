package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// body returns the request's body, which is within the route's limit.
func (r *request) body() ([]byte, error) {
	body, err := r.receive()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return nil, badRequest("the body could not be read: %s", err)
	}
	return body, err
}

// decode reads the body into v as JSON, in which numbers are json.Number. An
// empty body leaves v as it is. As in RabbitMQ, unknown fields are passed over,
// since tools send back what a GET gave them.
func (r *request) decode(v any) error { return r.decodeBody(v, false) }

// decodeStrictly is decode for Leveret's own routes, where an unknown field is a mistake.
func (r *request) decodeStrictly(v any) error { return r.decodeBody(v, true) }

func (r *request) decodeBody(v any, strict bool) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return badRequest("the body is not UTF-8")
	}
	d := json.NewDecoder(bytes.NewReader(body))
	d.UseNumber()
	if strict {
		d.DisallowUnknownFields()
	}
	if err := d.Decode(v); err != nil {
		return malformed(err)
	}
	if d.InputOffset() < int64(len(body)) {
		return badRequest("the body goes on after its JSON, at byte %d", d.InputOffset())
	}
	return nil
}

// malformed explains an error of the JSON decoder. It quotes no value, which
// could be a password.
func malformed(err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("%s must be %s", cmp.Or(e.Field, "the body"), describeType(e.Type))
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("the body is not JSON, from byte %d on", e.Offset)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return badRequest("the body ends in the middle of its JSON")
	}
	return badRequest("%s", strings.TrimPrefix(err.Error(), "json: "))
}

func describeType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice:
		return "a list"
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number from 0 to " + strconv.FormatUint(1<<t.Bits()-1, 10)
	case zero.CanFloat():
		return "a number"
	}
	return "an object"
}

// query reads the parameters of a URL. It keeps the first error, so that a
// handler reads them all and then checks err once.
type query struct {
	values map[string][]string
	err    error
}

func (r *request) query() *query { return &query{values: r.URL.Query()} }

// text returns a parameter, or "" if it is absent.
func (q *query) text(name string) string {
	if values := q.values[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// flag returns a parameter that is true or false, and false if it is absent.
func (q *query) flag(name string) bool {
	value, err := strconv.ParseBool(cmp.Or(q.text(name), "false"))
	if err != nil {
		q.err = cmp.Or(q.err, badRequest("%s must be true or false", name))
	}
	return value
}

// number returns a parameter that is a whole number within bounds, or absent.
func (q *query) number(name string, least, most, absent int) int {
	if q.text(name) == "" {
		return absent
	}
	n, err := strconv.Atoi(q.text(name))
	if err != nil || n < least || n > most {
		q.err = cmp.Or(q.err, badRequest("%s must be a whole number from %d to %d", name, least, most))
		return absent
	}
	return n
}
