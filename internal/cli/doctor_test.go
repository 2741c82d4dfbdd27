package cli

import (
	"os/exec"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/doctor"
)

// findings runs the doctor, which must fail exactly if it finds something.
func (h *harness) findings(args ...string) []doctor.Finding {
	h.t.Helper()
	got := h.pipe("", append([]string{"doctor", "--json"}, args...)...)
	var report doctor.Report
	bt.Must(h.t, decodeExact([]byte(got.stdout), &report))
	bt.Equal(h.t, "exit code", got.code, min(len(report.Findings), 1))
	return report.Findings
}

// paste runs a command line as a shell would read it.
func (h *harness) paste(line string) {
	h.t.Helper()
	words, err := exec.Command("bash", "-c", `leveret() { printf '%s\0' "$@"; }; `+line).Output()
	bt.Must(h.t, err)
	if got := runCommand(h.t, nil, strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")...); got.code != 0 {
		h.t.Fatalf("%s: exit %d: %s", line, got.code, got.stderr)
	}
}

func TestPastingTheDoctorsCommandsCuresWhatItFoundWhateverTheNames(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("this test needs bash, to read the commands")
	}
	ailments := map[doctor.Kind]func(ch *amqp091.Channel, name string){
		doctor.AlternateMissing: func(ch *amqp091.Channel, name string) {
			bt.Must(t, ch.ExchangeDeclare("x", "direct", true, false, false, false, amqp091.Table{"alternate-exchange": name}))
		},
		doctor.AlternateUnbound: func(ch *amqp091.Channel, name string) {
			bt.Must(t, ch.ExchangeDeclare(name, "topic", true, false, false, false, nil))
			bt.Must(t, ch.ExchangeDeclare("x", "direct", true, false, false, false, amqp091.Table{"alternate-exchange": name}))
		},
		doctor.DeadLetterMissing: func(ch *amqp091.Channel, name string) {
			mustDeclare(t, ch, name, amqp091.Table{"x-dead-letter-exchange": name})
		},
		doctor.DeadLetterUnbound: func(ch *amqp091.Channel, name string) {
			mustDeclare(t, ch, "q", amqp091.Table{"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": name})
		},
		doctor.UnroutableDropped: func(ch *amqp091.Channel, name string) {
			bt.Must(t, ch.Publish("", name, false, false, bt.Text("")))
		},
		doctor.ArgumentMisspelt: func(ch *amqp091.Channel, name string) { mustDeclare(t, ch, name, amqp091.Table{"x-ttl": 1000}) },
		doctor.LostMessages: func(ch *amqp091.Channel, name string) {
			mustDeclare(t, ch, name, amqp091.Table{"x-delivery-limit": 0})
			bounce(t, ch, name, 1)
		},
		doctor.RedeliveryLoop: func(ch *amqp091.Channel, name string) {
			mustDeclare(t, ch, name, nil)
			bounce(t, ch, name, 25)
		},
	}
	h := startBroker(t)
	t.Setenv("LEVERET_URL", h.url)
	for kind, ail := range ailments {
		for _, name := range []string{`--it's "订单" $(exit 3); *`, "\x1b[2J\t'\\"} {
			const vhost = "-a vhost"
			h.paste(`leveret vhosts set -- '` + vhost + `'`)
			h.ok("permissions", "set", "guest", "--vhost="+vhost, "--configure", ".*", "--read", ".*", "--write", ".*")
			h.ok("policies", "set", "old", ".*", "max-length=5", "--vhost="+vhost)
			conn, err := amqp091.DialConfig("amqp://guest:guest@"+h.AMQPAddr(), amqp091.Config{Vhost: vhost})
			bt.Must(t, err)
			ch, err := conn.Channel()
			bt.Must(t, err)
			ail(ch, name)
			bt.Must(t, conn.Close())

			bt.Equal(t, "findings in the default vhost", len(h.findings("--vhost", "/")), 0)
			findings := h.findings()
			if len(findings) != 1 || findings[0].Kind != kind {
				t.Fatalf("want %s for %q, got %+v", kind, name, findings)
			}
			printed := h.pipe("", "doctor").stdout
			for _, command := range findings[0].Fix.Commands {
				bt.Equal(t, "whether it prints "+command, strings.Contains(printed, "    "+command+"\n"), true)
				h.paste(command)
			}
			bt.Equal(t, "findings after "+printed, h.findings(), []doctor.Finding{})
			if kind == doctor.RedeliveryLoop {
				wantText(t, h.ok("policies", "--vhost="+vhost), "delivery-limit=5 max-length=5")
			}
			h.paste(`leveret vhosts delete --yes -- '` + vhost + `'`)
		}
	}
}

func mustDeclare(t *testing.T, ch *amqp091.Channel, queue string, arguments amqp091.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
	bt.Must(t, err)
}

// bounce publishes a message, and gets and requeues it that many times.
func bounce(t *testing.T, ch *amqp091.Channel, queue string, times int) {
	t.Helper()
	bt.Must(t, ch.Publish("", queue, false, false, bt.Text("")))
	for range times {
		d, _, err := ch.Get(queue, false)
		bt.Must(t, err)
		bt.Must(t, d.Reject(true))
	}
}
