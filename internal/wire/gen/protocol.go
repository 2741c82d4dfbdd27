package main

import (
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

//go:embed protocol.txt
var protocolTable string

type class struct {
	Name    string
	ID      uint64
	Methods []*method
}

type method struct {
	Class   *class
	Name    string
	ID      uint64
	Content bool
	Purpose string
	Fields  []field
}

type field struct {
	Name string // in Go; "_" when reserved
	Type fieldType
}

// fieldType says how one type of the table is held, written and read.
type fieldType struct {
	Go    string
	Write string // takes the value for %s
	Read  string
	Zero  string
}

var (
	bitType      = fieldType{Go: "bool", Zero: "false"}
	shortstrType = fieldType{"string", "appendShortString(dst, %s)", "d.shortString()", `""`}

	fieldTypes = map[string]fieldType{
		"bit":      bitType,
		"octet":    {"uint8", "append(dst, %s)", "d.octet()", "0"},
		"short":    {"uint16", "be.AppendUint16(dst, %s)", "d.short()", "0"},
		"code":     {"ReplyCode", "be.AppendUint16(dst, uint16(%s))", "ReplyCode(d.short())", "0"},
		"long":     {"uint32", "be.AppendUint32(dst, %s)", "d.long()", "0"},
		"longlong": {"uint64", "be.AppendUint64(dst, %s)", "d.longLong()", "0"},
		"shortstr": shortstrType,
		"longstr":  {"string", "appendLongString(dst, %s)", "string(d.longBytes())", `""`},
		"table":    {"Table", "appendLongString(dst, %s)", "d.table()", `""`},
	}
)

// parser reads the protocol table, whose head describes its format.
type parser struct {
	classes []*class
	class   *class
	method  *method
}

func parse(table string) ([]*class, error) {
	var p parser
	for i, line := range strings.Split(table, "\n") {
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("protocol.txt:%d: %w", i+1, err)
		}
	}
	return p.classes, nil
}

func (p *parser) line(line string) error {
	line, purpose, _ := strings.Cut(strings.TrimSpace(line), " -- ")
	words := strings.Fields(line)
	if len(words) == 0 || words[0][0] == '#' {
		return nil
	}
	if words[0] != "class" && words[0] != "method" {
		return p.fields(words)
	}
	if len(words) < 3 {
		return fmt.Errorf("a %s needs a name and an id", words[0])
	}
	id, err := strconv.ParseUint(words[2], 10, 16)
	if err != nil {
		return fmt.Errorf("id of %s: %w", words[1], err)
	}
	if words[0] == "class" {
		p.class, p.method = &class{Name: words[1], ID: id}, nil
		p.classes = append(p.classes, p.class)
		return nil
	}
	if p.class == nil {
		return errors.New("method outside a class")
	}
	if purpose == "" {
		purpose = "answers " + p.class.Name + "." + strings.TrimSuffix(words[1], "-ok")
	}
	p.method = &method{Class: p.class, Name: words[1], ID: id, Purpose: purpose, Content: words[len(words)-1] == "content"}
	p.class.Methods = append(p.class.Methods, p.method)
	return nil
}

func (p *parser) fields(words []string) error {
	if p.method == nil {
		return errors.New("fields outside a method")
	}
	for _, word := range words {
		name, typeName, _ := strings.Cut(word, ":")
		typ, ok := fieldTypes[typeName]
		if !ok {
			return fmt.Errorf("field %s has unknown type %q", name, typeName)
		}
		p.method.Fields = append(p.method.Fields, field{goName(name), typ})
	}
	return nil
}

// goName turns class-id into ClassID.
func goName(name string) string {
	var b strings.Builder
	for word := range strings.SplitSeq(name, "-") {
		if word == "id" {
			word = "ID"
		}
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return b.String()
}
