// Package differential_test plays seeded scripts of AMQP operations, wrong ones
// included, against Leveret and RabbitMQ 4.2.5, and compares all that a client is sent:
// replies, closes, deliveries, returns, confirms, and every queue's counts after each step.
//
// The brokers may differ only by a rule of rules_test.go, each of which is a row of
// docs/moving-from-rabbitmq.md. Scripts leave out the steps of races_test.go.
//
// By default RabbitMQ is a recording of its answers to the first seeds. To compare
// with a running one, whose guest may make vhosts:
//
//	LEVERET_TEST_SEEDS=1000 go test ./test/differential -v -run Live -timeout 1h -parallel 8 -rabbitmq 127.0.0.1:5672
//
// A script that fails is shrunk and printed. After a change to the generator, record again:
//
//	go test ./test/differential -run Live -rabbitmq 127.0.0.1:5672 -record
package differential_test

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

var (
	rabbitAddr = flag.String("rabbitmq", "", "the AMQP `HOST:PORT` of a RabbitMQ to compare with")
	rabbitAPI  = flag.String("rabbitmq-api", "127.0.0.1:15672", "the `HOST:PORT` of its management API")
	records    = flag.Bool("record", false, "write its answers to "+recordingFile)
	shrinks    = flag.Bool("shrink", true, "shrink a script that fails")
)

const (
	recordingFile = "testdata/rabbitmq.json.gz"
	recordedSeeds = 48
)

// recording is what RabbitMQ answered, by the name of the seed's subtest.
type recording map[string][]exchange

func startLeveret(t *testing.T, config bt.Config) server {
	config.Logger = slog.New(slog.DiscardHandler)
	b := bt.StartLeveret(t, config)
	return server{b, b.HTTPAddr()}
}

func TestLeveretAnswersAsRabbitMQWasRecordedTo(t *testing.T) {
	leveret, recorded := startLeveret(t, bt.Config{}), readRecording(t)
	bt.Seeds(t, recordedSeeds, recordedSeeds/4, func(t *testing.T, rng *rand.Rand) {
		theirs := recorded[path.Base(t.Name())]
		if theirs == nil {
			t.Skip("this seed is not recorded")
		}
		if o := follow(t, leveret, true, newGenerator(rng).next, theirs, patient); o.failed() {
			t.Errorf("the brokers differ at the last of these steps, shown with Leveret's answers:\n%s%s", showTranscript(o.transcript), o.parted)
		}
	})
}

func TestLeveretAnswersAsALiveRabbitMQDoes(t *testing.T) {
	if *rabbitAddr == "" {
		t.Skip("-rabbitmq names no broker to compare with")
	}
	leveret, rabbit := startLeveret(t, bt.Config{}), server{bt.At(t, *rabbitAddr), *rabbitAPI}
	all := &tally{recording: recording{}, excused: map[string]int{}, parted: map[string]int{}}
	t.Cleanup(func() {
		if t.Log(all); *records && !t.Failed() {
			writeRecording(t, all.recording)
		}
	})
	bt.Seeds(t, recordedSeeds, recordedSeeds, func(t *testing.T, rng *rand.Rand) {
		o := compare(t, leveret, rabbit, newGenerator(rng).next)
		if all.add(path.Base(t.Name()), o); o.failed() {
			t.Errorf("the brokers differ at the last of these steps, shown with RabbitMQ's answers:\n%s%s", showTranscript(o.transcript), o.parted)
		}
	})
}

// How many rounds must bring nothing new before a broker is taken to have finished a step.
const hasty, patient = 8, 40

// compare plays a script against both. RabbitMQ's barriers are not airtight, so a
// difference counts only if it comes three times. It is then shrunk.
func compare(t *testing.T, leveret, rabbit server, next source) outcome {
	script, ours := lead(t, leveret, next)
	o := follow(t, rabbit, false, replaying(script), ours, hasty)
	for again := 1; again < 3 && o.failed(); again++ {
		o = follow(t, rabbit, false, replaying(script), ours, patient)
		o.repeats = again
	}
	if o.failed() && *shrinks {
		shrink(script[:len(o.transcript)], func(shorter []step) bool {
			_, ours := lead(t, leveret, replaying(shorter))
			tried := follow(t, rabbit, false, replaying(shorter), ours, hasty)
			same := tried.failed() && len(tried.transcript) == len(shorter) && tried.parted.kind() == o.parted.kind()
			if same {
				o = tried
			}
			return same
		})
	}
	return o
}

// tally says how much a run has compared, and how much it has let pass.
type tally struct {
	mu                      sync.Mutex
	recording               recording
	seeds, whole, repeated  int
	steps, operations, seen int
	excused, parted         map[string]int
}

func (all *tally) add(seed string, o outcome) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if *records {
		all.recording[seed] = o.transcript
	}
	all.seeds, all.repeated, all.steps = all.seeds+1, all.repeated+min(o.repeats, 1), all.steps+len(o.transcript)
	for _, e := range o.transcript {
		all.operations, all.seen = all.operations+1+strings.Count(e.Step, "\n"), all.seen+len(e.Seen)
	}
	for _, r := range o.excused {
		all.excused[r.name]++
	}
	if o.parted == nil {
		all.whole++
	} else if o.by != nil {
		all.parted[o.by.name]++
	}
}

func (all *tally) String() string {
	text := fmt.Sprintf("%d seeds, of which %d agreed to the end and %d were repeated: %d steps, %d operations, %d lines compared",
		all.seeds, all.whole, all.repeated, all.steps, all.operations, all.seen)
	for _, name := range sortedKeys(all.excused) {
		text += fmt.Sprintf("\n%7d lines differed by: %s", all.excused[name], name)
	}
	for _, name := range sortedKeys(all.parted) {
		text += fmt.Sprintf("\n%7d seeds ended early by: %s", all.parted[name], name)
	}
	return text
}

func readRecording(t *testing.T) (r recording) {
	file, err := os.Open(recordingFile)
	bt.Must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	bt.Must(t, err)
	bt.Must(t, json.NewDecoder(unzipped).Decode(&r))
	bt.Equal(t, "recorded seeds", len(r), recordedSeeds)
	return r
}

func writeRecording(t *testing.T, r recording) {
	file, err := os.Create(recordingFile)
	bt.Must(t, err)
	zipped, err := gzip.NewWriterLevel(file, gzip.BestCompression)
	bt.Must(t, err)
	encoder := json.NewEncoder(zipped)
	encoder.SetIndent("", " ")
	bt.Must(t, encoder.Encode(r))
	bt.Must(t, zipped.Close())
	bt.Must(t, file.Close())
}
