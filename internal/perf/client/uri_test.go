package client

import (
	"strings"
	"testing"
)

func TestAURIGetsItsDefaultsAndPrintsWithoutItsPassword(t *testing.T) {
	for uri, want := range map[string]Endpoint{
		"amqp://":                          {addr: "localhost:5672", vhost: "/", user: "guest", password: "guest"},
		"amqp://app:s3cret@[::1]:1/%2f":    {addr: "[::1]:1", vhost: "/", user: "app", password: "s3cret"},
		"amqps://app:s3cret%2F@mq/a%40b":   {addr: "mq:5671", vhost: "a@b", user: "app", password: "s3cret/"},
		"amqp://app:s3cret@x@mq.test:9/ok": {addr: "mq.test:9", vhost: "ok", user: "app", password: "s3cret@x"},
	} {
		e, err := ParseURI(uri)
		if err != nil {
			t.Errorf("%s: %v", uri, err)
			continue
		}
		if want.tls = e.tls; *e != want || (e.tls != nil) != strings.HasPrefix(uri, "amqps") {
			t.Errorf("%s is %#v", uri, *e)
		}
		if strings.Contains(e.String(), "s3cret") {
			t.Errorf("%s prints as %v", uri, e)
		}
	}
}

func TestABadURIIsRefusedWithoutItsPassword(t *testing.T) {
	for uri, want := range map[string]string{
		"amqp://app:s3cret/x@mq":                  "percent-encode",
		"amqp://app:12/s3cret@mq":                 "percent-encode",
		"amqp://app:12#s3cret@mq":                 "percent-encode",
		"amqp://app:s3cret%@mq":                   "percent-encode",
		"app:s3cret@mq":                           "must begin with amqp://",
		"http://app:s3cret@mq":                    "must begin with amqp://",
		"amqp://app:s3cret@mq?cacertfile=ca.pem":  "only an amqps://",
		"amqps://app:s3cret@mq?cacertfile=absent": "cacertfile",
		"amqps://app:s3cret@mq?heartbeat=1":       `sets "heartbeat"`,
	} {
		_, err := ParseURI(uri)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v, want %q", uri, err, want)
		}
	}
}
