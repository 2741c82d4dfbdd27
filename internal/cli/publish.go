package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/textfile"
	"github.com/leveret-mq/leveret/internal/wire"
)

// largestBody is more than any broker can be set to take. It only keeps endless
// input from filling memory.
const largestBody = 512 << 20

type publishCmd struct {
	remote

	Key  string    `arg:"" predictor:"queue" help:"The routing key. Without --exchange, that is the name of a queue."`
	Body *verbatim `arg:"" optional:"" help:"The body. Without it or --file, standard input."`

	Exchange  string `short:"e" placeholder:"NAME" predictor:"exchange" help:"The exchange to publish to."`
	File      string `short:"f" placeholder:"FILE" help:"Take the body from this file."`
	Lines     bool   `short:"l" help:"Publish each line as a message, without its ending."`
	Transient bool   `help:"Do not have it survive a restart."`

	Header          pairs          `group:"Properties" short:"H" placeholder:"KEY=VALUE" help:"A header; may be repeated."`
	ContentType     string         `group:"Properties" placeholder:"TYPE" help:"Such as application/json."`
	ContentEncoding string         `group:"Properties" placeholder:"NAME" help:"Such as gzip."`
	Priority        uint8          `group:"Properties" placeholder:"N" help:"0 to 255."`
	Expiration      *time.Duration `group:"Properties" placeholder:"TIME" help:"How long it may wait in a queue, such as 90s."`
	MessageID       string         `group:"Properties" name:"message-id" placeholder:"ID" help:"With --lines, each message gets ID-1, ID-2 and so on."`
	CorrelationID   string         `group:"Properties" name:"correlation-id" placeholder:"ID" help:"The request that it answers."`
	ReplyTo         string         `group:"Properties" placeholder:"QUEUE" predictor:"queue" help:"Where an answer should go."`
	Type            string         `group:"Properties" placeholder:"NAME" help:"What kind of message it is."`
	AppID           string         `group:"Properties" name:"app-id" placeholder:"NAME" help:"The program that it is from."`
	UserID          string         `group:"Properties" name:"user-id" placeholder:"NAME" help:"The user that it is from, which the broker checks."`
	Timestamp       time.Time      `group:"Properties" placeholder:"TIME" help:"Such as 2030-01-31T12:00:00Z."`
}

// verbatim is an argument whose bytes are kept, where kong would replace any
// that are not UTF-8.
type verbatim string

// Decode takes the next word.
func (v *verbatim) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("text")
	*v = verbatim(token.String())
	return err
}

// Help gives examples.
func (*publishCmd) Help() string {
	return `It succeeds once the broker has confirmed every message, which for a durable queue means that it is on disk. It fails if one reaches no queue, or a full queue refuses it.

Examples:

  leveret publish orders 'hello'
  leveret publish -e shop order.created -f order.json --content-type application/json
  leveret publish -e later reminder 'wake up' -H x-delay=60000
  seq 100000 | leveret publish orders --lines`
}

// Validate refuses what a message cannot carry.
func (c *publishCmd) Validate() error {
	for name, text := range map[string]string{
		"the key": c.Key, "--exchange": c.Exchange, "--content-type": c.ContentType, "--content-encoding": c.ContentEncoding,
		"--message-id": c.MessageID, "--correlation-id": c.CorrelationID, "--reply-to": c.ReplyTo, "--type": c.Type,
		"--app-id": c.AppID, "--user-id": c.UserID,
	} {
		if len(text) > wire.MaxShortString {
			return fmt.Errorf("%s is longer than the limit of %d bytes", name, wire.MaxShortString)
		}
	}
	if c.Body != nil && c.File != "" {
		return errors.New("give either a body or a --file")
	}
	return nil
}

func (c *publishCmd) template() (amqp091.Publishing, error) {
	m := amqp091.Publishing{
		DeliveryMode: amqp091.Persistent, ContentType: c.ContentType, ContentEncoding: c.ContentEncoding, Priority: c.Priority,
		MessageId: c.MessageID, CorrelationId: c.CorrelationID, ReplyTo: c.ReplyTo, Type: c.Type, AppId: c.AppID, UserId: c.UserID,
		Timestamp: c.Timestamp,
	}
	if c.Transient {
		m.DeliveryMode = amqp091.Transient
	}
	if c.Expiration != nil {
		m.Expiration = strconv.FormatInt(c.Expiration.Milliseconds(), 10)
	}
	headers, err := wire.TableOf(c.Header) // which gives each number its type
	if err != nil {
		return m, fmt.Errorf("--header: %w", err)
	}
	m.Headers, _ = withTables(headers.Map()).(amqp091.Table)
	return m, nil
}

// withTables gives the maps in a value the type that the client library wants.
func withTables(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = withTables(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withTables(v[key])
		}
		return amqp091.Table(v)
	}
	return value
}

// Run publishes, and says how many messages were confirmed whether or not it fails.
func (c *publishCmd) Run(ctx context.Context, api *client, out *output) error {
	template, err := c.template()
	if err != nil {
		return err
	}
	input := out.In
	switch {
	case c.Body != nil:
		input = strings.NewReader(string(*c.Body))
	case c.File != "" && c.File != "-":
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	case out.interactive():
		out.remark("Reading standard input; end it with Ctrl-D.")
	}
	t, err := openTunnel(ctx, api, "leveret publish")
	if err != nil {
		return err
	}
	s := &sender{tunnel: t, exchange: when(c.Exchange != defaultExchange, c.Exchange), key: c.Key}
	err = s.send(ctx, out, c.messages(ctx, input, template))
	if out.json {
		return errors.Join(err, out.printJSON(s.tally))
	}
	if err == nil || c.Lines {
		out.say("Published %s.", counted(s.Published, "message"))
	}
	return err
}

// outgoing is the next message of the input, or why there is none.
type outgoing struct {
	amqp091.Publishing

	err error
}

// messages reads the input in the background, so that a failure or an interrupt
// is acted on even while it is silent. A read cannot be cancelled, so the reader
// ends with ctx or with the process.
func (c *publishCmd) messages(ctx context.Context, input io.Reader, template amqp091.Publishing) <-chan outgoing {
	messages := make(chan outgoing)
	offer := func(next outgoing) bool {
		select {
		case messages <- next:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer close(messages)
		split := scanAll
		if c.Lines {
			input, split = textfile.Stream(input), scanLongLines()
		}
		scanner := bufio.NewScanner(input)
		scanner.Buffer(make([]byte, 64<<10), largestBody)
		scanner.Split(split)
		// After a failed read, a scanner hands over what it has as if that were whole.
		for n := 1; scanner.Scan() && scanner.Err() == nil; n++ {
			m := template
			if m.Body = scanner.Bytes(); c.Lines {
				m.Body = bytes.Clone(m.Body)
				m.MessageId = when(c.MessageID != "", c.MessageID+"-"+strconv.Itoa(n))
			}
			if !offer(outgoing{Publishing: m}) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			offer(outgoing{err: fmt.Errorf("a body is larger than %s, the most that max-message-size can be", size(largestBody))})
		} else if err != nil {
			offer(outgoing{err: err})
		}
	}()
	return messages
}

// scanAll makes the whole input one token, even if it is empty.
func scanAll(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if !atEOF {
		return 0, nil, nil
	}
	return len(data), data, bufio.ErrFinalToken
}

// scanLongLines is bufio.ScanLines, without searching a long line from its start
// after each read.
func scanLongLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (advance int, token []byte, err error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}
