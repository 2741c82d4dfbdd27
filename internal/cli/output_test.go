package cli

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestTablesAlignByWidthAndEscapeControls(t *testing.T) {
	var b strings.Builder
	table := (&output{streams: &streams{Out: &b}}).table("NAME", ">READY", "NOTE")
	table.row("订单", count(1234567), "")
	table.row("a\x1b[2J", count(5), "\u202e\xff\n")
	if err := table.flush(); err != nil {
		t.Fatal(err)
	}
	want := `NAME          READY  NOTE
订单      1,234,567
a\x1b[2J          5  \u202e\xff\n
`
	if b.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &b, want)
	}
}

func TestALongTableIsPrintedAsItGrows(t *testing.T) {
	var b strings.Builder
	table := (&output{streams: &streams{Out: &b}}).table()
	for i := range 3*tableBlock + 1 {
		table.row(strconv.Itoa(i))
	}
	if printed := strings.Count(b.String(), "\n"); printed != 3*tableBlock {
		t.Errorf("%d rows were printed before the flush", printed)
	}
}

func TestJSONOutputHasNothingThatATerminalActsOn(t *testing.T) {
	h := startBroker(t)
	const name = "a\u009b2J\u202e\x7f\x1b"
	h.ok("queues", "declare", name)
	h.ok("publish", name, name)
	for _, args := range [][]string{{"queues"}, {"queues", "show", name}, {"consume", name}} {
		if got := h.ok(append(args, "--json")...); printableLines(got) != got || !strings.Contains(got, `a\u009b2J\u202e\u007f\u001b`) {
			t.Errorf("%q printed %q", args, got)
		}
	}
}

func TestFiguresAreWrittenForPeople(t *testing.T) {
	for got, want := range map[string]string{
		rate(0): "0", rate(0.44): "0.4", rate(12499.7): "12,500", size(1536): "1.5 KiB", counted(1, "queue"): "1 queue",
		counted(2000, "queue"): "2,000 queues", span(250 * time.Millisecond): "250ms", span(303 * time.Second): "5m3s",
		span(130 * time.Minute): "2h10m", span(76 * time.Hour): "3d4h",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPairsReadBackAsTheyAreWritten(t *testing.T) {
	for _, pair := range []string{`a=5`, `a="5"`, `a=9007199254740993`, `a=true`, `a=x=y`, `a=""`, `a="x y"`, `a=[1,"<b>"]`, `a={"b":null}`, `a=007`} {
		var p pairs
		if err := p.add(pair); err != nil || p.String() != pair {
			t.Errorf("%s became %s (%v)", pair, p, err)
		}
	}
}
