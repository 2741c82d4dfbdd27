package format_test

import (
	"encoding/binary"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/topology"
)

// kind is the first byte of a record, and one of its operations.
type kind struct{ record, op byte }

func TestEveryKindOfRecordIsKept(t *testing.T) {
	kept := census{}
	for _, archive := range archives(t, "*") {
		all := unpack(t, archive)
		if binary.LittleEndian.Uint32(all.nodes()[0][manifest.Name][len("leveret\n"):]) != manifest.Version {
			continue
		}
		for _, dir := range all.nodes() {
			_, records := dir.recovery(t)
			for _, record := range records {
				r := &codec.Reader{Rest: record}
				if kept.count(r.Byte(), r); r.Err != nil || r.More() {
					t.Fatalf("%s has a record that this test cannot read: %.200q", archive, record)
				}
			}
		}
	}
	declared := declaredKinds(t)
	for k := range kept {
		if declared[k] == "" {
			t.Errorf("no constant was found for operation %d of record '%c'", k.op, k.record)
		}
	}
	for k, name := range declared {
		if !kept[k] {
			t.Errorf("no directory of format %d has %s: add an exhibit that writes it, and run TestKeep with -keep", manifest.Version, name)
		}
	}
}

// declaredKinds finds each file that declares a RecordKind, and its constants op….
func declaredKinds(t *testing.T) map[kind]string {
	sources, err := filepath.Glob("../../internal/*/*.go")
	bt.Must(t, err)
	declared, positions := map[kind]string{}, token.NewFileSet()
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if bt.Must(t, err); !strings.Contains(string(text), "const RecordKind") {
			continue
		}
		file, err := parser.ParseFile(positions, source, text, 0)
		bt.Must(t, err)
		// One file alone has errors, but not in its constants.
		pkg, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(file.Name.Name, positions, []*ast.File{file}, nil)
		value := func(name string) byte {
			n, _ := constant.Int64Val(pkg.Scope().Lookup(name).(*types.Const).Val())
			return byte(n)
		}
		ops := 0
		for _, name := range pkg.Scope().Names() {
			if _, isConstant := pkg.Scope().Lookup(name).(*types.Const); isConstant && strings.HasPrefix(name, "op") {
				declared[kind{value("RecordKind"), value(name)}], ops = pkg.Name()+"."+name, ops+1
			}
		}
		if ops == 0 {
			declared[kind{record: value("RecordKind")}] = fmt.Sprint(pkg.Name(), ".RecordKind")
		}
	}
	return declared
}

// census is the kinds that have been seen. It reads records as the comments in the
// broker draw them, and so checks those too.
type census map[kind]bool

// skip passes over fields: b is a byte, v a varint, w a word and s a string.
func skip(r *codec.Reader, fields string) {
	for _, field := range fields {
		switch field {
		case 'b':
			r.Byte()
		case 'v':
			r.Uint()
		case 'w':
			r.Word()
		default:
			r.Bytes()
		}
	}
}

func (c census) count(record byte, r *codec.Reader) {
	switch record {
	case topology.RecordKind:
		c[kind{record, r.Byte()}] = true
		skip(r, "bvssssss")
	case queue.RecordKind:
		c.countQueues(r)
	case cluster.RecordKind:
		c.countRaft(r)
	default:
		r.Fail()
	}
}

func (c census) countQueues(r *codec.Reader) {
	const returns = 5
	fields := map[byte]string{1: "bvvvvvbb", 2: "bvw", 3: "bvv", 4: "bvwb", returns: "bvw", 6: "www", 7: "bv", 8: ""}
	for range r.Count() {
		r.Take(4)
		queue.ReadEntry(r, new(message.Message))
	}
	for r.More() {
		op := r.Byte()
		c[kind{queue.RecordKind, op}] = true
		if skip(r, "v"+fields[op]); op == returns {
			r.Take(8 * r.Count())
		}
	}
}

func (c census) countRaft(r *codec.Reader) {
	const appendOp, birthOp, topologyGroup, normalEntry, stampSize = 0, 1, 0, 0, 37
	op, group := r.Byte(), r.Uint()
	c[kind{cluster.RecordKind, op}] = true
	switch skip(r, "v"); op {
	case birthOp:
		skip(r, strings.Repeat("v", r.Count()))
	case appendOp:
		skip(r, "vvv")
		entries := make([]struct{ kind, size int64 }, r.Count())
		for i := range entries {
			skip(r, "vv")
			entries[i].kind, entries[i].size = r.Int(), r.Int()
		}
		for _, e := range entries {
			data := r.Take(int(e.size))
			if e.kind != normalEntry || len(data) <= stampSize {
				continue
			}
			entry := &codec.Reader{Rest: data[:len(data)-stampSize]}
			if group == topologyGroup {
				c.count(topology.RecordKind, entry)
			} else {
				c.count(entry.Byte(), entry)
			}
			if entry.Err != nil || entry.More() {
				r.Fail()
			}
		}
	}
}
