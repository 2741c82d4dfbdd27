// Compare measures Leveret and RabbitMQ side by side, and keeps the table and
// the chart in docs/ current. Run it from the root of the checkout:
//
//	go run ./tools/compare --rabbitmq amqp://guest:guest@127.0.0.1:5672/ [ROW...]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

const gettingRabbitMQ = `Start a RabbitMQ on this machine in one of these ways:

  micromamba create -n rabbitmq -c conda-forge rabbitmq-server
  micromamba run -n rabbitmq rabbitmq-server

  sudo apt-get install rabbitmq-server  # or your distribution's package

  docker run --rm --network host rabbitmq:4

Then pass --rabbitmq amqp://guest:guest@127.0.0.1:5672/`

type options struct {
	Rows []string `arg:"" optional:"" help:"The rows to measure; all, if none is named."`

	RabbitMQ        string `name:"rabbitmq" placeholder:"URI" help:"The RabbitMQ to compare with."`
	RabbitMQRestart string `name:"rabbitmq-restart" placeholder:"COMMAND" help:"A shell command that starts RabbitMQ afresh; it runs before each row."`
	RabbitMQPIDFile string `name:"rabbitmq-pid-file" placeholder:"FILE" help:"Holds RabbitMQ's process id. With --rabbitmq-restart, adds its memory and start-up time."`
	OnlyLeveret     bool   `help:"Run no RabbitMQ, and compare with its saved figures."`

	Runs     int           `default:"3" help:"Runs of each broker, of which the median counts."`
	Duration time.Duration `placeholder:"TIME" help:"Measure this long, after a quarter as long to warm up, for a quick look."`
	Leveret  string        `placeholder:"FILE" help:"A leveret binary to use in place of a fresh build."`
	Scratch  string        `placeholder:"DIR" help:"Where Leveret keeps its data, if not in the temporary folder. Choose the disk that RabbitMQ uses."`
	Write    bool          `help:"Update performance.md, performance.svg and performance.json with the rows measured."`
	Docs     string        `default:"docs" placeholder:"DIR" help:"The folder of those files."`
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("compare"), kong.Description(
		"Measures Leveret and RabbitMQ side by side, on Linux.\n\nRows: "+
			strings.Join(rowNames(), ", ")+".\n\n"+gettingRabbitMQ))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func (o *options) check() error {
	switch {
	case o.RabbitMQ == "" && !o.OnlyLeveret:
		return errors.New("no RabbitMQ to compare with. " + gettingRabbitMQ)
	case o.OnlyLeveret && o.RabbitMQ+o.RabbitMQRestart+o.RabbitMQPIDFile != "":
		return errors.New("--only-leveret excludes the --rabbitmq flags")
	case o.RabbitMQPIDFile != "" && o.RabbitMQRestart == "":
		return errors.New("--rabbitmq-pid-file needs --rabbitmq-restart: a broker that has been used holds on to memory")
	case o.Runs < 1:
		return errors.New("--runs must be at least 1")
	case o.Duration < 0:
		return errors.New("--duration cannot be negative")
	case o.Write && (o.OnlyLeveret || o.Duration > 0):
		return errors.New("--write publishes full runs of both brokers, so it excludes --only-leveret and --duration")
	}
	return nil
}

func (o *options) run(ctx context.Context, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	rows, err := selectRows(o.Rows)
	if err != nil {
		return err
	}
	c, err := newComparison(ctx, o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(c.scratch)
	saved := newRecord(c.machine)
	if o.Write || o.OnlyLeveret {
		// A run of every row replaces whatever machine's figures were there.
		if saved, err = loadRecord(o.Docs, c.machine, o.Write && len(o.Rows) == 0); err != nil {
			return err
		}
	}

	began := time.Now()
	fmt.Fprintf(out, "%v\n\n%s\n", c.machine, consoleHeading)
	var failures []error
	for _, r := range rows {
		figures, err := c.measure(ctx, r)
		if err != nil {
			fmt.Fprintf(out, "%-16s failed\n", r.name)
			if failures = append(failures, fmt.Errorf("%s: %w", r.name, err)); ctx.Err() != nil {
				break
			}
			continue
		}
		for _, m := range r.metrics {
			f := figures[m.name]
			if o.OnlyLeveret {
				f.RabbitMQ = saved.Figures[m.name].RabbitMQ
			}
			saved.Figures[m.name] = f
			fmt.Fprintln(out, consoleLine(m, f))
		}
		if o.Write {
			if err := saved.write(o.Docs); err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(out, "\nIt took %v.\n", time.Since(began).Round(time.Second))
	return errors.Join(failures...)
}
