package api_test

import (
	"bufio"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/metrics"
)

func TestHeadersMayReachTheirLimitsOfSizeAndTime(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	for limit, newServer := range map[int]func(*broker.Broker) *http.Server{
		32 << 10: func(b *broker.Broker) *http.Server { return api.NewServer(api.Options{Broker: b, Logger: log}) },
		16 << 10: func(b *broker.Broker) *http.Server {
			return metrics.NewServer(metrics.NewHandler(metrics.Options{Broker: b, Logger: log}))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			network, server := new(bubble.Network), newServer(bubble.Start(t, broker.Options{}).Core)
			listener, err := network.Listen("http")
			bt.Must(t, err)
			go server.Serve(listener) //nolint:errcheck // it ends with Close
			defer server.Close()

			// status is 0 if the server hangs up.
			status := func(size int, pause time.Duration) int {
				const begin, end = "GET /nothing HTTP/1.1\r\nHost: localhost\r\nPadding: ", "\r\n\r\n"
				socket, err := network.Dial(t.Context(), "http")
				bt.Must(t, err)
				defer socket.Close()
				go func() { // the server may not read it all
					_, _ = io.WriteString(socket, begin+strings.Repeat("x", size-len(begin)-len(end)))
					time.Sleep(pause)
					_, _ = io.WriteString(socket, end)
				}()
				response, err := http.ReadResponse(bufio.NewReader(socket), nil)
				if err != nil {
					return 0
				}
				defer response.Body.Close()
				return response.StatusCode
			}
			bt.Equal(t, "at the limit", status(limit, 0), http.StatusNotFound)
			bt.Equal(t, "a byte past it", status(limit+1, 0), http.StatusRequestHeaderFieldsTooLarge)
			bt.Equal(t, "just in time", status(100, 10*time.Second-1), http.StatusNotFound)
			bt.Equal(t, "just too late", status(100, 10*time.Second+1), 0)
			time.Sleep(time.Second) // for the writers
		})
	}
}
