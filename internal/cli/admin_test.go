package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func TestAnyNameWorksInEveryCommand(t *testing.T) {
	for _, name := range []string{"订单 a/b%2F 100%?#&+", "..", "/"} {
		h := startBroker(t)
		run := func(args ...string) string {
			t.Helper()
			return h.ok(append(args, "--vhost", name)...)
		}
		lists := func(args ...string) {
			t.Helper()
			wantText(t, run(args...), name)
		}
		run("vhosts", "set", name, "--description", name)
		run("permissions", "set", "guest", "--all", ".*")
		run("users", "set", name, "--password", "secret")
		run("permissions", "set", name, "--read", ".*")
		run("queues", "declare", name)
		run("exchanges", "declare", name, "--type", "topic")
		run("topic-permissions", "set", name, name, "--all", ".*")
		run("bindings", "declare", name, name, name)
		run("policies", "set", name, ".*", "max-length=5")
		run("limits", "set", "max-channels", "3", "--user", name)
		run("limits", "set", "max-queues", "3")
		run("parameters", "set", name, name)
		for _, noun := range []string{"vhosts", "users", "queues", "exchanges", "policies", "parameters"} {
			lists(noun)
			lists(noun, "show", name)
		}
		lists("permissions")
		lists("topic-permissions")
		lists("bindings", "--source", name, "--destination", name)
		lists("limits")
		lists("limits", "--user", name)
		run("publish", "--exchange", name, name, name)
		if got := run("consume", name); got != name+"\n" {
			t.Errorf("consumed %q", got)
		}
		run("queues", "purge", name, "--yes")
		run("bindings", "delete", name, name, name)
		run("topic-permissions", "delete", name, name)
		run("limits", "delete", "max-channels", "--user", name)
		run("connections", "close", "--user", name)
		for _, noun := range []string{"policies", "parameters", "exchanges", "queues", "permissions", "users"} {
			run(noun, "delete", name)
			h.fails("", noun, "delete", name, "--vhost", name)
		}
		run("vhosts", "delete", name, "--yes")
		h.fails("no vhost", "queues", "--vhost", name)
	}
}

func TestAScriptDestroysMessagesOnlyWithYes(t *testing.T) {
	h := startBroker(t)
	h.ok("queues", "declare", "q")
	h.ok("exchanges", "declare", "later", "--type", "x-delayed-message", "--arg", "x-delayed-type=fanout")
	h.ok("publish", "-e", "later", "q", "body", "-H", "x-delay=3600000")
	h.ok("publish", "q", "--lines", strings.Repeat("m\n", 1200))
	h.fails(`drop 1,200 messages from queue "q": add --yes`, "queues", "purge", "q")
	h.fails(`delete queue "q" and its 1,200 messages: add --yes`, "queues", "delete", "q")
	h.fails("not empty", "queues", "delete", "q", "--if-empty")
	h.fails("1,200 messages in its queues: add --yes", "vhosts", "delete", "/")
	h.fails("its 1 delayed message: add --yes", "exchanges", "delete", "later")
	h.fails("must not be empty", "queues", "delete", "", "--yes")
	wantText(t, h.ok("queues"), "q classic 1,200 0")

	wantText(t, h.ok("queues", "purge", "q", "--yes"), "1,200 messages")
	wantText(t, h.ok("queues", "delete", "q"), `Deleted queue "q".`)
}

func TestMessagesThatWaitForARetryCountAsALoss(t *testing.T) {
	h := startWithQueue(t, 1, "--arg", "x-delayed-retry-min=3600000")
	ch := h.channel()
	d, _, err := ch.Get("q", false)
	if err = errors.Join(err, d.Nack(false, true), ch.Close()); err != nil {
		t.Fatal(err)
	}
	h.fails("drop 1 message", "queues", "purge", "q")
	h.fails("its 1 message", "queues", "delete", "q")
}

func TestQueuesAreDeclaredFilteredAndSorted(t *testing.T) {
	h := startBroker(t)
	wantText(t, h.ok("queues", "declare", "a", "--type", "quorum", "--arg", "x-max-length=9"), "Created")
	wantText(t, h.ok("queues", "declare", "b", "--transient", "--auto-delete"), "Created")
	wantText(t, h.ok("queues", "declare", "b", "--transient", "--auto-delete"), "exists already")
	h.fails("inequivalent arg 'durable'", "queues", "declare", "b", "--auto-delete")
	h.ok("queues", "declare", "c")
	h.ok("publish", "b", "four")
	h.ok("policies", "set", "p", "^a$", `{"message-ttl": 5}`)
	h.ok("policies", "set", "cap", "^a$", "max-length=7", "--operator")

	wantText(t, h.ok("queues", "show", "a"), "Type quorum", "x-max-length=9", "Policy p Operator policy cap", "max-length=7 message-ttl=5")
	wantText(t, h.ok("policies", "--operator"), "DEFINITION cap ^a$ queues 0 max-length=7")
	wantText(t, h.ok("queues", "--sort", "messages"), "POLICY b classic 1 0 4 B 0")
	var listed []struct{ Name string }
	if h.json(&listed, "queues", "--match", "[ac]"); fmt.Sprint(listed) != "[{a} {c}]" {
		t.Errorf("listed %v", listed)
	}
	if h.json(&listed, "queues", "--match", "z"); len(listed) != 0 {
		t.Errorf("listed %v", listed)
	}
}

func TestABindingIsDeletedByItsKeyOrElseItsArguments(t *testing.T) {
	h := startBroker(t)
	h.ok("queues", "declare", "q")
	h.ok("bindings", "declare", "amq.headers", "q", "--arg", "size=1")
	h.ok("bindings", "declare", "amq.headers", "q", "--arg", `size="1"`)
	h.ok("bindings", "declare", "amq.headers", "amq.topic", "--to-exchange")
	wantText(t, h.ok("exchanges", "show", "amq.topic"), `Bound from exchange "amq.headers"`)
	h.fails("2 bindings", "bindings", "delete", "amq.headers", "q")
	h.fails("there is no binding", "bindings", "delete", "amq.headers", "q", "--arg", "size=2")
	h.ok("bindings", "delete", "amq.headers", "q", "--arg", "size=1")
	wantText(t, h.ok("queues", "show", "q"), `size="1"`)
	h.ok("bindings", "delete", "amq.headers", "q")
	h.ok("bindings", "delete", "amq.headers", "amq.topic", "--to-exchange")
	if got := h.ok("bindings", "--json"); got != "[]\n" {
		t.Errorf("left: %s", got)
	}
}

func TestSettingAUserOrAVHostKeepsWhatIsNotNamed(t *testing.T) {
	h := startBroker(t)
	h.fails("the password is empty", "users", "set", "ann")
	if got := h.pipe("first\r\n", "users", "set", "ann"); got.code != 0 {
		t.Fatal(got)
	}
	h.ok("users", "set", "ann", "--tags", "monitoring")
	h.as("ann", "first").ok("status")
	if got := h.pipe("second", "users", "set", "ann"); got.code != 0 {
		t.Fatal(got)
	}
	h.as("ann", "first").fails("Login failed", "status")
	h.as("ann", "second").ok("status")
	h.ok("users", "set", "ann", "--no-password")
	h.as("ann", "second").fails("Login failed", "status")
	h.fails("name a right", "permissions", "set", "ann")
	h.ok("permissions", "set", "ann", "--all", "^a", "--read", ".*")
	wantText(t, h.ok("users", "show", "ann"), "Tags monitoring Password none", `configure '^a', write '^a', read '.*'`)

	h.ok("vhosts", "set", "/", "--description", "The first")
	wantText(t, h.ok("vhosts", "show", "/"), "Default queue type classic, the broker's")
	h.ok("vhosts", "set", "shop", "--description", "The shop", "--tags", "a,b", "--default-queue-type", "quorum")
	h.ok("vhosts", "set", "shop", "--protected")
	wantText(t, h.ok("vhosts", "show", "shop"), "Description The shop Tags a,b Default queue type quorum Protected")
	h.fails("protected", "vhosts", "delete", "shop", "--yes")
	h.ok("vhosts", "set", "shop", "--no-protected")
	h.ok("vhosts", "delete", "shop", "--yes")
}

func TestAPasswordAndLinesAreReadAsWindowsSavesThem(t *testing.T) {
	h := startWithQueue(t, 0)
	for _, file := range []string{"\xef\xbb\xbfa\r\nb\r\n", "\xff\xfea\x00\r\x00\n\x00b\x00"} {
		h.pipe(file, "users", "set", "ann", "--tags", "management", "--password-stdin")
		h.as("ann", "a").ok("vhosts")
		h.pipe(file, "publish", "q", "--lines")
		if got := h.ok("consume", "q"); got != "a\nb\n" {
			t.Errorf("%q became %q", file, got)
		}
	}
	wantText(t, h.pipe("a \r\n", "users", "set", "ann").stderr, "ends with white space")
}

//nolint:misspell // The slip is what is tested.
func TestAMisspeltTagIsPointedOut(t *testing.T) {
	got := startBroker(t).pipe("", "users", "set", "ann", "--no-password", "--tags", "monitoring, managment")
	if got.code != 0 || strings.Count(got.stderr, "grants nothing") != 1 || !strings.Contains(got.stderr, `"managment"`) {
		t.Fatal(got)
	}
}

func TestClientsAreListedAndClosed(t *testing.T) {
	h := startBroker(t)
	h.ok("queues", "declare", "q")
	h.ok("publish", "q", "body")
	ch := h.channel()
	closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
	if err := ch.Qos(7, 0, false); err != nil {
		t.Fatal(err)
	}
	deliveries, err := ch.Consume("q", "worker", false, true, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	<-deliveries

	var channels []struct{ Name string }
	h.json(&channels, "channels")
	channel := channels[0].Name
	connection := strings.TrimSuffix(channel, " (1)")
	wantText(t, h.ok("status"), "Leveret", "1 connection, 1 channel, 1 consumer", "0 ready, 1 unacked", h.AMQPAddr(), "of disk free")
	wantText(t, h.ok("connections"), connection+" guest running 1")
	wantText(t, h.ok("connections", "show", connection), "Login PLAIN")
	wantText(t, h.ok("channels", "-A"), "/ "+channel+" guest 1 7 1 0")
	wantText(t, h.ok("channels", "show", channel), `worker of queue "q"`)
	wantText(t, h.ok("consumers", "--queue", "q"), "q worker "+channel+" 7 exclusive")
	wantText(t, h.ok("queues", "show", "q"), "worker on "+channel)
	h.ok("connections", "close", connection, "--reason", "部署")
	wantText(t, (<-closed).Reason, "部署")
}

func TestHealthNeedsNoLoginAndAlarmsFailItsCheck(t *testing.T) {
	h := startBroker(t)
	wantText(t, h.as("nobody", "x").ok("health"), "ok")
	h.ok("health", "alarms")
	h.BlockPublishers(true)
	wantText(t, h.ok("health"), "ok, but publishers are blocked")
	if got := h.pipe("", "health", "alarms", "--json"); got.code != exitFailure || !strings.Contains(got.stdout, `"failed"`) {
		t.Errorf("%+v", got)
	}
}

func TestAMisspeltNameNeverPassesInSilence(t *testing.T) {
	h := startWithQueue(t, 1)
	for line, want := range map[string]string{
		"lost --source typo":              "no queue or exchange 'typo' in vhost '/'",
		"lost --source typo -A":           "no queue or exchange 'typo' in any vhost",
		"lost peek --source typo":         "'typo'",
		"lost replay --source typo":       "'typo'",
		"lost purge --source typo":        "'typo'",
		"consumers --queue typo":          "no queue 'typo'",
		"bindings --source amq":           "no exchange 'amq'",
		"bindings --destination typo -A":  "no queue or exchange 'typo'",
		"connections close --user typo":   "no user 'typo'",
		"limits delete max-queues":        "has no limit max-queues",
		"limits set max-queues 0 --user=": "must not be empty",
		"peek q --id 9-0-1":               "no such message",
		"replay q --id 9-0-1":             "no such message",
	} {
		h.fails(want, strings.Fields(line)...)
	}
	for line, want := range map[string]string{
		"topic-permissions set guest typo --all .*":          "limits nothing",
		"queues declare a --arg x-dead-letter-exchange=typo": `"typo" does not exist`,
		"exchanges declare x --arg alternate-exchange=typo":  `"typo" does not exist`,
		"policies set p ^a$ dead-letter-exchange=typo":       `"typo" does not exist`,
		"policies set p ^a$ dead-letter-exchange=amq.direct": "",
		"topic-permissions set guest amq.topic --all .*":     "",
		"lost purge --source q":                              "",
		"bindings --source amq.default --destination q":      "",
	} {
		if got := h.pipe("", strings.Fields(line)...); got.code != 0 || !strings.Contains(got.stderr, want) || want == "" && got.stderr != "" {
			t.Errorf("leveret %s: %+v", line, got)
		}
	}
}

func TestAPolicyPushesMessagesOutOnlyWithYes(t *testing.T) {
	h := startWithQueue(t, 3)
	h.fails(`out of queue "q", which has 3: add --yes`, "policies", "set", "p", ".*", "max-length=2")
	h.fails("add --yes", "policies", "set", "p", "^q", `{"max-length-bytes": 1}`, "--operator")
	h.ok("policies", "set", "p", ".*", "max-length=3")
	h.ok("policies", "set", "p", "^other", "max-length=1")
	h.ok("policies", "set", "p", ".*", "max-length=1", "--apply-to", "quorum_queues")
	h.ok("policies", "set", "p", ".*", "max-length=1", "overflow=reject-publish")
	wantText(t, h.ok("queues"), "q classic 3")
	h.ok("policies", "set", "p", ".*", "max-length=2", "--yes")
	wantText(t, h.ok("queues"), "q classic 2")
}
