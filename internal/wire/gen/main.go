// Command gen writes package wire's method codec, from protocol.txt, into the
// current directory.
package main

import (
	"bytes"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
	"text/template"
)

func main() {
	files, err := generate(protocolTable)
	if err != nil {
		log.Fatal(err)
	}
	for name, source := range files {
		if err := os.WriteFile(name, source, 0o600); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the source of each generated file by name.
func generate(table string) (map[string][]byte, error) {
	classes, err := parse(table)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	if files["methods_gen.go"], err = render(indexFile, classes); err != nil {
		return nil, err
	}
	for _, c := range classes {
		if files[c.Name+"_gen.go"], err = render(classFile, c); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func render(file *template.Template, data any) ([]byte, error) {
	source := bytes.NewBufferString("// Code generated from gen/protocol.txt. DO NOT EDIT.\n\npackage wire\n")
	if err := file.Execute(source, data); err != nil {
		return nil, err
	}
	return format.Source(source.Bytes())
}

var indexFile = template.Must(template.New("index").Parse(`
// methods describes every method of the protocol.
var methods = map[MethodID]methodInfo{
{{- range .}}{{range .Methods}}
	ID{{.Go}}: {"{{.Class.Name}}.{{.Name}}", func() Method { return new({{.Go}}) }},
{{- end}}{{end}}
}
`))

var classFile = template.Must(template.New("class").Parse(`
// Class{{.Go}} is the id of class {{.Name}}.
const Class{{.Go}} = {{.ID}}

// The methods of class {{.Name}}.
const (
{{- range .Methods}}
	ID{{.Go}} MethodID = Class{{.Class.Go}}<<16 | {{.ID}}
{{- end}}
)
{{range .Methods}}
// {{.Go}} {{.Purpose}}.
type {{.Go}} struct {
{{- range .Fields}}{{if ne .Name "_"}}
	{{.Name}} {{.Type.Go}}
{{- end}}{{end -}}
}

// ID returns ID{{.Go}}.
func (*{{.Go}}) ID() MethodID { return ID{{.Go}} }

func (m *{{.Go}}) appendFields(dst []byte) []byte {
{{- range .Writes}}
	dst = {{.}}
{{- end}}
	return dst
}

func (m *{{.Go}}) decodeFields(d decoder) error {
{{- range .Reads}}
	{{.}}
{{- end}}
	return d.finish()
}
{{end}}`))

// Go returns the class's name in Go.
func (c *class) Go() string { return goName(c.Name) }

// Go returns the name of the method's struct.
func (m *method) Go() string { return m.Class.Go() + goName(m.Name) }

// runs groups the fields as they lie on the wire: adjacent bits share an
// octet, and every other field stands alone.
func (m *method) runs() [][]field {
	var runs [][]field
	for i, f := range m.Fields {
		if i > 0 && f.Type == bitType && m.Fields[i-1].Type == bitType {
			runs[len(runs)-1] = append(runs[len(runs)-1], f)
		} else {
			runs = append(runs, []field{f})
		}
	}
	return runs
}

// Writes returns the expressions that append the method's fields to dst.
func (m *method) Writes() []string {
	var writes []string
	for _, run := range m.runs() {
		typ := run[0].Type
		if typ != bitType {
			writes = append(writes, fmt.Sprintf(typ.Write, run[0].operand(typ.Zero)))
			continue
		}
		var bits []string
		for i, f := range run {
			bits = append(bits, fmt.Sprintf("bit(%s, %d)", f.operand(typ.Zero), i))
		}
		writes = append(writes, "append(dst, "+strings.Join(bits, "|")+")")
	}
	return writes
}

// Reads returns the statements that fill the method's fields from d.
func (m *method) Reads() []string {
	var reads []string
	for _, run := range m.runs() {
		switch f := run[0]; {
		case f.Type == bitType:
			reads = append(reads, "bits := d.octet()")
			for i, b := range run {
				reads = append(reads, fmt.Sprintf("%s = bits&%#x != 0", b.operand("_"), 1<<i))
			}
		case f.Type == shortstrType && !m.Content:
			// Like RabbitMQ, demand UTF-8 except where a message follows.
			reads = append(reads, f.operand("_")+" = d.shortText()")
		default:
			reads = append(reads, f.operand("_")+" = "+f.Type.Read)
		}
	}
	return reads
}

// operand returns the field as Go code, or the stand-in if it is reserved.
func (f field) operand(reserved string) string {
	if f.Name == "_" {
		return reserved
	}
	return "m." + f.Name
}
