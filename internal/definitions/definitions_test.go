package definitions_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/definitions"
	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

type node struct {
	*brokertest.Node
	t testing.TB
}

func open(t testing.TB, disk vfs.FS) node {
	return node{brokertest.OpenNode(t, broker.Options{FS: disk}), t}
}

func fresh(t testing.TB) node { return open(t, vfs.NewMem()) }

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	brokertest.Must(t, err)
	return string(text)
}

func (n node) load(file string, o definitions.Options) *definitions.Report {
	n.t.Helper()
	report, err := definitions.Import(n.Core, []byte(file), o)
	brokertest.Must(n.t, err)
	return report
}

func (n node) export() string {
	text, err := json.Marshal(definitions.Export(n.Core.Topology(), nil))
	brokertest.Must(n.t, err)
	return string(text)
}

func (n node) admits(user, password string) bool {
	_, err := n.Core.Authenticate(nil, user, password, false)
	return err == nil
}

// sectionsOf returns a file's lists, without what every new node has.
func sectionsOf(t testing.TB, file string) map[string][]map[string]any {
	var raw map[string]json.RawMessage
	brokertest.Must(t, json.Unmarshal([]byte(file), &raw))
	sections := map[string][]map[string]any{}
	for name, text := range raw {
		var entries []map[string]any
		d := json.NewDecoder(bytes.NewReader(text))
		if d.UseNumber(); d.Decode(&entries) == nil && name != "not_portable" {
			sections[name] = slices.DeleteFunc(entries, func(e map[string]any) bool {
				return e["name"] == "guest" || e["user"] == "guest" || e["name"] == "/"
			})
		}
	}
	return sections
}

func wantSame(t testing.TB, got, want string) {
	t.Helper()
	if a, b := sectionsOf(t, got), sectionsOf(t, want); !reflect.DeepEqual(a, b) {
		t.Errorf("got\n%v\nwant\n%v", a, b)
	}
}

func TestImportSurvivesAPowerCutAndExportsAsItCame(t *testing.T) {
	disk, file := vfs.NewMem(), sample(t, "v4.json")
	report := open(t, disk).load(file, definitions.Options{})
	brokertest.Equal(t, "notes", len(report.Unsupported), 0)
	brokertest.Equal(t, "queues", report.Loaded["queues"], 4)

	n := open(t, disk.Crash(rand.New(rand.NewPCG(1, 1))))
	wantSame(t, n.export(), file)
	brokertest.Equal(t, "logins", []bool{n.admits("ann", "ann-pw"), n.admits("bob", "bob-pw"), n.admits("ann", "bob-pw"), n.admits("device", "")},
		[]bool{true, true, false, false})
	brokertest.Equal(t, "the operator policy", n.Core.Topology().VHost("shop").Queue("orders").Settings().MaxLength, int64(1000))
	n.load(file, definitions.Options{})
	wantSame(t, n.export(), file)
}

func TestFilesLoadAsWindowsToolsSaveThem(t *testing.T) {
	file := sample(t, "v4.json")
	for _, e := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		saved, err := e.NewEncoder().String(strings.ReplaceAll(file, "\n", "\r\n"))
		brokertest.Must(t, err)
		n := fresh(t)
		n.load(saved, definitions.Options{})
		wantSame(t, n.export(), file)
	}
}

func notes(all []definitions.Note) (lines []string) {
	for _, n := range all {
		lines = append(lines, fmt.Sprintf("%s %s [%t]: %s", n.Kind, n.Name, n.Skipped, n.Reason))
	}
	return lines
}

func TestWhatCannotWorkIsNamedWhileTheRestLoads(t *testing.T) {
	n := fresh(t)
	before := n.export()
	dry := n.load(sample(t, "v3.json"), definitions.Options{DryRun: true})
	brokertest.Equal(t, "the export after a dry run", n.export(), before)
	report := n.load(sample(t, "v3.json"), definitions.Options{})
	brokertest.Equal(t, "the dry run's notes", dry.Unsupported, report.Unsupported)
	brokertest.Equal(t, "notes", strings.Join(notes(report.Unsupported), "\n"), strings.TrimSpace(`
user odd [false]: Leveret cannot verify a hash of rabbit_password_hashing_bcrypt, so the user has no password until one is set
vhost logs [false]: Leveret has no streams, so the default queue type is classic
global parameter mqtt_default_vhosts [true]: Leveret does not speak MQTT
shovel mover [true]: Leveret has no shovels
federation-upstream east [true]: Leveret has no federation
policy mirror [false]: Leveret supports none of its keys: ha-mode, ha-sync-mode; it stays, without effect, to keep 'brief' from what it matches
policy brief [false]: Leveret does not support these keys, which were left out: ha-mode
policy retention [true]: Leveret has no streams
exchange dice [true]: Leveret has no exchanges of type 'x-random'
exchange later [true]: Leveret has no exchanges of type 'x-random'
queue once [false]: the argument 'x-message-deduplication' has no effect; its dead-letter exchange 'dice' was skipped, so its dead letters go to the lost-and-found; the field 'colour' is unknown, and was left out
queue history [true]: Leveret has no streams
queue lines [true]: Leveret has no streams
queue amq.gen-abc [true]: it is exclusive or named by the server, so it belongs to the client that declared it
binding jobs -> history (h) [true]: queue 'history' was skipped
binding dice -> work [true]: exchange 'dice' was skipped
binding amq.rabbitmq.trace -> work (#) [false]: Leveret publishes nothing to amq.rabbitmq.trace
binding amq.rabbitmq.event -> work (#) [true]: Leveret has no exchange 'amq.rabbitmq.event'
binding jobs -> amq.gen-abc [true]: queue 'amq.gen-abc' was skipped
section schemas [true]: Leveret knows no such section`))

	for _, word := range []string{"ha-mode", "shovel", "federation", "stream", "x-random", "mqtt", "bcrypt"} {
		if strings.Contains(n.export(), word) {
			t.Errorf("%s was stored", word)
		}
	}
	top := n.Core.Topology()
	brokertest.Equal(t, "an MD5 login", n.admits("old", "old-pw"), true)
	brokertest.Equal(t, "tags", top.User("old").Tags, []string{"administrator", "management"})
	brokertest.Equal(t, "the limit", top.VHost("logs").Spec().Limits["max-queues"], int64(9))
	brokertest.Equal(t, "the type", top.VHost("/").Queue("voted").Type, "quorum")
	brokertest.Equal(t, "the operator policy", top.VHost("/").Queue("work").Settings().MaxLength, int64(10))
	ch := n.Channel(t)
	ch.Send("jobs", "w", brokertest.Text("routed"))
	ch.WantQueue("work", "routed")
}

func TestMistakeNamesItsEntryAndFieldAndNothingChanges(t *testing.T) {
	n := fresh(t)
	n.load(`{"vhosts": [{"name": "full", "limits": {"max-queues": 1}}], "queues": [{"name": "there", "vhost": "/"}]}`, definitions.Options{})
	n.Channel(t).DeclareQueue("mine", brokertest.Exclusive, nil)
	before := n.export()
	for sections, want := range map[string]string{
		`"users": [{"name": "u", "password": 7319}]`:                        "users[0], user 'u': password: it must be a string",
		`"users": [{"name": "u", "password": ß7319}]`:                       "line 2, column 37: not JSON: invalid character looking",
		`"users": [{"name": "u", "password": "7319", "password_hash": ""}]`: "user 'u': password: give either",
		`"users": [{"name": "u", "password_hash": "7319!"}]`:                "user 'u': password_hash is not base64",
		`"users": [{"name": "u", "limits": {"max-channels": 1.5}}]`:         "user 'u': limits.max-channels: it must be a whole number",
		`"users": [{"name": "u", "tags": [1]}, 5]`:                          "2 mistakes:\n  users[0], user 'u': tags: it must be a list of strings\n  users[1]: it must be an object",
		`"users": [{"name": "u", "password": "7319"}, {"name": "u"}]`:       "users[1], user 'u': it differs from users[0]",
		`"users": {}`:                               "users: it must be a list",
		`"global_parameters": []`:                   `"global_parameters" is there twice`,
		`"vhosts": [{"name": "caf` + "\xe9" + `"}]`: "line 2 is not UTF-8",
		`"vhosts": [{"name": "v", "metadata": {"default_queue_type": "qourum"}}]`:                           "vhost 'v': default_queue_type: 'qourum'",
		`"permissions": [{"user": "guest", "vhost": "/", "configure": "", "write": ""}]`:                    "permission 'guest' in vhost '/': read: it is missing",
		`"permissions": [{"user": "who", "vhost": "/"}]`:                                                    "user: neither the file nor the broker has that user",
		`"topic_permissions": [{"user": "guest", "vhost": "/", "exchange": "x", "write": "(", "read": ""}]`: "write: '(' is not a regular expression",
		`"policies": [{"name": "p", "vhost": "/", "pattern": "", "definition": {"max-length": "ten"}}]`:     "policy 'p' in vhost '/': definition: 'max-length'",
		`"parameters": [{"name": "p", "vhost": "/", "component": "operator_policy", "value": {}}]`:          "operator policy 'p' in vhost '/': value.definition: it is missing",
		`"exchanges": [{"name": "x", "vhost": "/"}]`:                                                        "exchange 'x' in vhost '/': type: it is missing",
		`"queues": [{"name": "q"}, {"name": "r"}]`:                                                          "queues[0], queue 'q': vhost: it is missing",
		`"queues": [{"name": "q", "vhost": "nowhere"}]`:                                                     "vhost: neither the file nor the broker has that vhost",
		`"queues": [{"name": "q", "vhost": "/", "durable": "yes"}]`:                                         "queues[0], queue 'q' in vhost '/': durable: it must be true or false",
		`"queues": [{"name": "q", "vhost": "/", "arguments": {"x-message-ttl": -1}}]`:                       "queue 'q' in vhost '/': invalid arg 'x-message-ttl': -1 is less than 0",
		`"queues": [{"name": "q", "vhost": "/", "arguments": {"x-queue-type": "qourum"}}]`:                  "invalid arg 'x-queue-type'",
		`"queues": [{"name": "there", "vhost": "/", "arguments": {"x-max-length": 1}}]`:                     "conflicts with the broker: inequivalent arg 'x-max-length'",
		`"queues": [{"name": "a", "vhost": "full"}, {"name": "b", "vhost": "full"}]`:                        "queue 'b' in vhost 'full': it conflicts with the broker: the vhost's max-queues",
		`"bindings": [` + binding("typo", "there", "") + `]`:                                                "source: neither the file nor the broker has exchange 'typo'",
		`"bindings": [` + binding("amq.topic", "typo", "") + `]`:                                            "destination: neither the file nor the broker has queue 'typo'",
		`"bindings": [` + binding("amq.topic", "mine", "") + `]`:                                            "exclusive access",
		`"bindings": [` + binding("", "there", "") + `]`:                                                    "source: operation not permitted on the default exchange",
		`"bindings": [` + binding("amq.match", "there", `"x-match": "most"`) + `]`:                          "binding 'amq.match -> there' in vhost '/': Invalid x-match",
	} {
		_, err := definitions.Import(n.Core, []byte("{\"global_parameters\": [{\"name\": \"sound\", \"value\": 1}],\n"+sections+"}"), definitions.Options{})
		if _, invalid := errors.AsType[definitions.Invalid](err); !invalid || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "7319") {
			t.Errorf("%s:\n got %v\nwant %s", sections, err, want)
		}
	}
	for file, want := range map[string]string{" ": "is empty", "[]": "one JSON object", `{"name": "x"}`: "not a definitions file"} {
		if _, err := definitions.Import(n.Core, []byte(file), definitions.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
	brokertest.Equal(t, "the export", n.export(), before)
}

func binding(source, queue, arguments string) string {
	return fmt.Sprintf(`{"vhost": "/", "source": %q, "destination": %q, "destination_type": "queue", "arguments": {%s}}`, source, queue, arguments)
}

func TestFileOfRabbitmqctlMayLackAnExchange(t *testing.T) {
	report := fresh(t).load(`{"rabbitmq_version": "4.2.5", "queues": [{"name": "q", "vhost": "/", "type": "classic"}],
		"exchanges": [{"name": "amq.rabbitmq.log", "vhost": "/", "type": "topic"}], "bindings": [`+binding("strays", "q", "")+`]}`, definitions.Options{})
	if got := notes(report.Unsupported); len(got) != 1 || !strings.Contains(got[0], "[true]: the file lacks exchange 'strays'") {
		t.Errorf("got %q", got)
	}
}

func TestOneVHostIsCopiedIntoAnother(t *testing.T) {
	n := fresh(t)
	n.load(sample(t, "v4.json"), definitions.Options{})
	of := func(vhost string) string {
		text, err := json.Marshal(definitions.Export(n.Core.Topology(), n.Core.Topology().VHost(vhost)))
		brokertest.Must(t, err)
		return string(text)
	}
	into := definitions.Options{Into: n.Core.Topology().VHost("/")}
	n.load(of("shop"), into)
	wantSame(t, of("/"), of("shop"))

	if _, err := definitions.Import(n.Core, []byte(sample(t, "v4.json")), into); err == nil || !strings.Contains(err.Error(), "only one vhost") {
		t.Errorf("the file of two vhosts: got %v", err)
	}
	report := n.load(`{"users": [{"name": "eve"}]}`, into)
	brokertest.Equal(t, "a user, and the notes", []any{n.Core.Topology().User("eve") != nil, len(report.Unsupported)}, []any{false, 1})
}

func TestExportLeavesOutWhatBelongsToClientsAndImportsBackWithoutChange(t *testing.T) {
	n := fresh(t)
	ch := n.Channel(t)
	ch.Bind(ch.DeclareQueue("mine", brokertest.Exclusive, nil), "amq.direct", "a")
	ch.Bind(ch.DeclareQueue("", brokertest.Durable, nil), "amq.direct", "b")
	ch.DeclareQueue("kept", brokertest.Durable, amqp.Table{"x-max-length": int16(5)})
	brokertest.Must(t, ch.QueueBind("kept", "", "amq.headers", false, amqp.Table{"n": int32(1), "raw": []byte("x")}))
	file := n.export()
	sections := sectionsOf(t, file)
	brokertest.Equal(t, "queues and bindings", []int{len(sections["queues"]), len(sections["bindings"])}, []int{1, 1})
	n.load(file, definitions.Options{})
	brokertest.Equal(t, "the next export", n.export(), file)
}

func TestExportNamesWhatRabbitMQCannotUse(t *testing.T) {
	n := fresh(t)
	n.load(`{"users": [{"name": "new", "password": "pw"}], "vhosts": [{"name": "/", "limits": {"max-queues": 0}}],
		"policies": [{"name": "p", "vhost": "/", "pattern": "", "definition": {"dedup-window": 5}}],
		"queues": [{"name": "q", "vhost": "/", "arguments": {"x-delivery-limit": 3}}]}`, definitions.Options{})
	var named []string
	for _, note := range definitions.Export(n.Core.Topology(), nil).NotPortable {
		named = append(named, note.Kind+" "+note.Name)
	}
	brokertest.Equal(t, "what it names", named, []string{"user new", "vhost /", "policy p", "queue q"})
	other := fresh(t)
	brokertest.Equal(t, "notes on importing it", len(other.load(n.export(), definitions.Options{}).Unsupported), 0)
	brokertest.Equal(t, "the login on another node", other.admits("new", "pw"), true)
}

func TestEntryChangesOnlyWhatItGives(t *testing.T) {
	n := fresh(t)
	n.load(sample(t, "v4.json"), definitions.Options{})
	n.load(`{"users": [{"name": "bob"}], "vhosts": [{"name": "shop"}]}`, definitions.Options{})
	wantSame(t, n.export(), sample(t, "v4.json"))
}

func TestFileOfTheSettingsLoadsAtEachStartAndYieldsToClients(t *testing.T) {
	log, path := new(brokertest.Log), t.TempDir()+"/definitions.json"
	save := func(text string) { brokertest.Must(t, os.WriteFile(path, []byte(text), 0o600)) }
	save(`{"queues": [{"name": "q", "vhost": "/"}]}`)
	b := brokertest.StartLeveret(t, brokertest.Config{DataDir: t.TempDir(), Definitions: path, Logger: slog.New(slog.NewTextHandler(log, nil))})
	ch := b.Channel(t)
	ch.Inspect("q")
	ch.Delete("q")
	ch.DeclareQueue("q", brokertest.Durable, amqp.Table{"x-max-length": 1})
	b.Restart(t)
	if !strings.Contains(log.String(), "inequivalent arg 'x-max-length'") {
		t.Errorf("the log does not name the conflict:\n%s", log)
	}
	b.Channel(t).DeclareQueue("q", brokertest.Durable, amqp.Table{"x-max-length": 1})
}

func TestFileWithUsersOfItsOwnReplacesGuestOnlyAtStart(t *testing.T) {
	for _, atStart := range []bool{false, true} {
		n := fresh(t)
		n.load(sample(t, "v4.json"), definitions.Options{AtStart: atStart})
		brokertest.Equal(t, "guest has gone", n.Core.Topology().User("guest") == nil, atStart)
	}
}

func TestAPolicyWithNoUsableKeyStillKeepsALowerOneAway(t *testing.T) {
	n := fresh(t)
	n.load(`{"queues": [{"name": "keep", "vhost": "/"}, {"name": "other", "vhost": "/"}]}`, definitions.Options{})
	ch := n.Channel(t)
	for _, queue := range []string{"keep", "other"} {
		ch.Send("", queue, brokertest.Text("first"))
		ch.Send("", queue, brokertest.Text("second"))
		ch.Inspect(queue)
	}
	n.load(`{"policies": [
		{"vhost": "/", "name": "cap", "pattern": "", "definition": {"max-length": 1}},
		{"vhost": "/", "name": "mirror", "pattern": "^keep", "priority": 1, "definition": {"ha-mode": "all"}},
		{"vhost": "/", "name": "lowest", "pattern": "", "priority": -1, "definition": {"ha-mode": "all"}}]}`, definitions.Options{})
	ch.WantQueue("keep", "first", "second")
	ch.WantQueue("other", "second")
	brokertest.Equal(t, "policies", len(n.Core.Topology().VHost("/").Policies()), 2)
}

func TestAFileCannotGiveThePasswordGuestToAGuestWhoComesFromAnywhere(t *testing.T) {
	n := node{brokertest.OpenNode(t, broker.Options{FS: vfs.NewMem(), FirstUser: broker.FirstUser{Password: "long and secret"}}), t}
	for _, field := range []string{`"password": "guest"`, `"password_hash": "` + password.New(password.SHA256, "guest").Value + `"`} {
		report := n.load(`{"users": [{"name": "guest", `+field+`}]}`, definitions.Options{})
		brokertest.Equal(t, "notes", len(report.Unsupported), 1)
		brokertest.Equal(t, "a login with guest", n.admits("guest", "guest"), false)
	}
	brokertest.Equal(t, "a login as before", n.admits("guest", "long and secret"), true)
}

func TestAVHostThatNamesNoQueueTypeFollowsTheSettings(t *testing.T) {
	n := node{brokertest.OpenNode(t, broker.Options{FS: vfs.NewMem(), DefaultQueueType: "quorum"}), t}
	n.load(`{"vhosts": [{"name": "v"}], "queues": [
		{"vhost": "v", "name": "any"}, {"vhost": "v", "name": "named", "type": "classic"},
		{"vhost": "v", "name": "lazy", "arguments": {"x-queue-mode": "lazy"}}]}`, definitions.Options{})
	for queue, want := range map[string]string{"any": "quorum", "named": "classic", "lazy": "classic"} {
		brokertest.Equal(t, queue, n.Core.Topology().VHost("v").Queue(queue).Type, want)
	}
}

func BenchmarkImportOf10000BoundQueues(b *testing.B) {
	var queues, bindings []string
	for i := range 10_000 {
		queues = append(queues, fmt.Sprintf(`{"name": "q%d", "vhost": "/", "durable": true, "auto_delete": false, "arguments": {"x-max-length": 9}}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"source": "amq.topic", "vhost": "/", "destination": "q%d", "destination_type": "queue", "routing_key": "k.%[1]d.*", "arguments": {}}`, i))
	}
	file := `{"queues": [` + strings.Join(queues, ",") + `], "bindings": [` + strings.Join(bindings, ",") + `]}`
	for b.Loop() {
		b.StopTimer()
		disk, err := vfs.OS(b.TempDir())
		brokertest.Must(b, err)
		n := open(b, disk)
		b.StartTimer()
		n.load(file, definitions.Options{})
	}
}
