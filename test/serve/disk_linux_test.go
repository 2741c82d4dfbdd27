package serve_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	mib      = 1 << 20
	bodySize = 20 << 10
	// disksVariable asks for every kind and size of disk, not just one.
	disksVariable = "LEVERET_TEST_DISKS"
)

// smallDisk is a file system that only one process has mounted, so that it goes with the test.
type smallDisk struct {
	kind string
	mibs int
}

func (d smallDisk) String() string { return fmt.Sprintf("%s of %d MiB", d.kind, d.mibs) }

func onSmallDisks(t *testing.T, test func(t *testing.T, root string, size int)) {
	t.Helper()
	t.Parallel()
	disks := []smallDisk{{"tmpfs", 32}}
	if os.Getenv(disksVariable) != "" {
		disks = append(disks, smallDisk{"tmpfs", 4}, smallDisk{"tmpfs", 12}, smallDisk{"tmpfs", 200},
			smallDisk{"ext4", 8}, smallDisk{"ext4", 32}, smallDisk{"ext4", 200})
	}
	for _, d := range disks {
		t.Run(d.String(), func(t *testing.T) { test(t, d.mount(t), d.mibs*mib) })
	}
}

func (d smallDisk) mount(t *testing.T) string {
	t.Helper()
	script := map[string]string{
		"tmpfs": `mount -t tmpfs -o size="$2"M,nr_inodes=256 none "$1"`,
		"ext4":  `truncate -s "$2"M "$1/image" && mkfs.ext4 -q -b 4096 -m 0 -N 256 "$1/image" && mount -o loop "$1/image" "$1"`,
	}[d.kind]
	dir := t.TempDir()
	holder := exec.Command("unshare", "--mount", "sh", "-c", script+" && echo mounted && cat", "sh", dir, fmt.Sprint(d.mibs))
	var complaint bt.Log
	holder.Stderr = &complaint
	hold, err := holder.StdinPipe()
	bt.Must(t, err)
	said, err := holder.StdoutPipe()
	bt.Must(t, err)
	if err = holder.Start(); err == nil {
		t.Cleanup(func() {
			hold.Close()
			_ = holder.Wait() // It has said whether it worked.
		})
		_, err = bufio.NewReader(said).ReadString('\n')
	}
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("cannot mount %s: %v %s", d, err, complaint.String())
	} else if err != nil {
		t.Skipf("it takes root and unshare to mount %s: %v %s", d, err, complaint.String())
	}
	return filepath.Join(fmt.Sprintf("/proc/%d/root", holder.Process.Pid), dir)
}

// producer publishes numbered messages, and tells when it is blocked.
type producer struct {
	notices <-chan amqp.Blocking
	done    chan error
}

func produce(t *testing.T, b *bt.Broker, from, end int) producer {
	t.Helper()
	ch := b.Channel(t)
	p := producer{ch.Conn.NotifyBlocked(make(chan amqp.Blocking, 10000)), make(chan error, 1)}
	go func() {
		var confirms []*amqp.DeferredConfirmation
		var err error
		for number := from; number < end && err == nil; number++ {
			var confirm *amqp.DeferredConfirmation
			confirm, err = ch.PublishWithDeferredConfirm("", "q", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: bt.Body(number, bodySize)})
			confirms = append(confirms, confirm)
		}
		for i := 0; err == nil && i < len(confirms); i++ {
			if !confirms[i].Wait() {
				err = fmt.Errorf("message %d was not confirmed", from+i)
			}
		}
		p.done <- err
	}()
	return p
}

func (p producer) wantBlocked(t *testing.T) {
	t.Helper()
	for bt.Receive(t, "connection.blocked", p.notices).Reason != "low on disk" {
		t.Log("a notice about something else")
	}
}

// drain takes and acks the messages from up to end, in order.
func drain(t *testing.T, b *bt.Broker, from, end int) {
	t.Helper()
	ch := b.Channel(t)
	ch.Prefetch(20)
	deliveries, err := ch.Consume("q", "", false, false, false, false, nil)
	bt.Must(t, err)
	for number := from; number < end; number++ {
		d := bt.Receive(t, fmt.Sprint("message ", number), deliveries)
		bt.Equal(t, "the next message", bt.NumberOf(string(d.Body)), number)
		bt.Must(t, d.Ack(false))
	}
	bt.Must(t, ch.Conn.Close()) // What else it has been sent goes back.
}

func wantSound(t *testing.T, p *bt.Process, dir string) {
	t.Helper()
	stop(t, p)
	check := bt.Launch(t, exec.Command(leveret, "check", "--data-dir", dir))
	if check.ExitCode() != 0 || !strings.Contains(check.Output(), " 0 messages") {
		t.Errorf("leveret check says:\n%s", check.Output())
	}
}

func TestPublishersThatFillARealDiskWaitForConsumers(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, root string, size int) {
		dir, count := filepath.Join(root, "data"), size*5/4/bodySize
		p, b := serve(t, dir)
		b.Channel(t).DeclareQueue("q", bt.Durable, nil)
		flood := produce(t, b, 0, count)
		flood.wantBlocked(t)
		drain(t, b, 0, count)
		bt.Must(t, bt.Receive(t, "the confirms", flood.done))
		wantSound(t, p, dir)
	})
}

// takeAll uses up the disk's bytes, or with bytes unset its inodes, and returns what gives them back.
func takeAll(t *testing.T, root string, bytes bool) (giveBack func()) {
	t.Helper()
	hoard := filepath.Join(root, "hoard")
	err := os.Mkdir(hoard, 0o700)
	for i, size := 0, mib; err == nil; i++ {
		if !bytes {
			size = 0
		}
		if err = os.WriteFile(filepath.Join(hoard, fmt.Sprint(i)), make([]byte, size), 0o600); vfs.IsNoSpace(err) && size > vfs.BlockSize {
			size, err = size/16, nil
		}
	}
	if !vfs.IsNoSpace(err) {
		t.Fatal(err)
	}
	return func() { bt.Must(t, os.RemoveAll(hoard)) }
}

func TestARealDiskThatAnotherProgramFillsCanBeDrainedAcrossRestarts(t *testing.T) {
	for what, bytes := range map[string]bool{"bytes": true, "inodes": false} {
		t.Run(what, func(t *testing.T) {
			onSmallDisks(t, func(t *testing.T, root string, size int) {
				dir, count := filepath.Join(root, "data"), size/16/bodySize
				p, b := serve(t, dir)
				b.Channel(t).DeclareQueue("q", bt.Durable, nil)
				bt.Must(t, bt.Receive(t, "the confirms", produce(t, b, 0, count).done))
				giveBack := takeAll(t, root, bytes)

				bt.Must(t, p.Kill())
				p.ExitCode()
				p, b = serve(t, dir)
				drain(t, b, 0, count/2)
				stop(t, p)
				p, b = serve(t, dir)
				drain(t, b, count/2, count)

				end := count + size/bodySize
				flood := produce(t, b, count, end)
				flood.wantBlocked(t)
				giveBack()
				drain(t, b, count, end)
				bt.Must(t, bt.Receive(t, "the confirms", flood.done))
				wantSound(t, p, dir)
			})
		})
	}
}
