package fuzz_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/definitions"
)

// FuzzDefinitions imports any file. It is refused and changes nothing, or it is
// loaded whole; and what is then exported makes the same broker again.
func FuzzDefinitions(f *testing.F) {
	samples, err := filepath.Glob("../../internal/definitions/testdata/*.json")
	bt.Must(f, err)
	for _, name := range samples {
		file, err := os.ReadFile(name)
		bt.Must(f, err)
		f.Add(file, false)
		// One section at a time leaves the fuzzer less to get wrong.
		var sections map[string]json.RawMessage
		bt.Must(f, json.Unmarshal(file, &sections))
		for _, name := range []string{"users", "vhosts", "global_parameters", "parameters", "policies", "exchanges", "queues"} {
			file, err := json.Marshal(map[string]any{name: sections[name]})
			bt.Must(f, err)
			f.Add(file, name != "users" && name != "vhosts" && name != "global_parameters")
		}
	}
	f.Add([]byte(`{"queues":[{"name":"q","durable":true,"arguments":{"x-max-length":5,"n":[1.5,null,{"a":"b"}]}}],
"bindings":[{"source":"amq.match","destination":"q","destination_type":"queue","routing_key":"k","arguments":{"x-match":"any","k":1e3}}]}`), true)

	f.Fuzz(func(t *testing.T, file []byte, intoOne bool) {
		node := bubble.Start(t, broker.Options{})
		var options definitions.Options
		if intoOne {
			options.Into = node.Core.Topology().VHost("/")
		}
		before := exported(t, node)
		if _, err := definitions.Import(node.Core, file, options); err != nil {
			if mistakes, ok := errors.AsType[definitions.Invalid](err); !ok || len(mistakes) == 0 {
				t.Fatalf("the file passed its checks, and then: %v", err)
			}
			bt.Equal(t, "the definitions, after a file that was refused", exported(t, node), before)
			return
		}
		loaded := exported(t, node)
		_, err := definitions.Import(node.Core, file, options)
		bt.Must(t, err)

		other := bubble.Start(t, broker.Options{})
		_, err = definitions.Import(other.Core, []byte(loaded), definitions.Options{})
		bt.Must(t, err)
		wantSameText(t, "the definitions of a broker that imported the export", exported(t, other), loaded)
		bubble.Start(t, broker.Options{FS: node.Crash()})
	})
}

func exported(t *testing.T, node *bubble.Node) string {
	file, err := json.Marshal(definitions.Export(node.Core.Topology(), nil))
	bt.Must(t, err)
	return string(file)
}

// wantSameText shows where two long texts part.
func wantSameText(t *testing.T, what, got, want string) {
	t.Helper()
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	if from := max(i-100, 0); got != want {
		t.Fatalf("%s:\n got …%.200s\nwant …%.200s", what, got[from:], want[from:])
	}
}
