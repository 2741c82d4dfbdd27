package api

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/leveret-mq/leveret/internal/version"
)

// fragments are parts of one OpenAPI document, a file for each feature. They
// leave out what the route table knows: an operation's path parameters, who may
// call it, and the form of its errors.
//
//go:embed openapi/*.yaml
var fragments embed.FS

type object = map[string]any

func openAPIRoutes() []route {
	document := sync.OnceValues(openAPIDocument)
	return []route{get("/api/openapi.json", anyone, func(r *request) error {
		body, err := document()
		if err != nil {
			return err
		}
		return r.reply(json.RawMessage(body))
	})}
}

// openAPIDocument joins the fragments.
func openAPIDocument() ([]byte, error) {
	document := object{"info": object{"version": version.Number()}}
	names, _ := fs.Glob(fragments, "openapi/*.yaml") // the pattern is well formed
	for _, name := range names {
		text, _ := fragments.ReadFile(name) // it is embedded
		var fragment object
		err := yaml.Unmarshal(text, &fragment)
		if err == nil {
			err = merge(document, fragment)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	paths, _ := document["paths"].(object)
	for _, r := range routes() {
		path, _ := paths[r.pattern].(object)
		operation, described := path[strings.ToLower(r.method)].(object)
		if !described {
			return nil, fmt.Errorf("no fragment under openapi/ describes %s %s", r.method, r.pattern)
		}
		if err := r.describe(path, operation); err != nil {
			return nil, fmt.Errorf("%s %s: %w", r.method, r.pattern, err)
		}
	}
	return json.Marshal(document)
}

// describe adds what the route table knows to a route's description.
func (r *route) describe(path, operation object) error {
	parameters := []any{}
	for _, segment := range r.segments() {
		if name := strings.Trim(segment, "{}"); name != segment {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	path["parameters"] = parameters
	if r.who == anyone {
		operation["security"] = []any{}
	}
	if err := expandShorthand(operation); err != nil {
		return err
	}
	return merge(operation, object{
		"x-access":  r.who,
		"responses": object{"default": object{"$ref": "#/components/responses/Error"}},
	})
}

// expandShorthand spells out what many operations would repeat:
//
//	x-lists: Queue       answers with an array or a page of that schema
//	x-shows: Queue       answers with one
//	x-stores: true       answers 201 or 204
//	x-samples: [lengths] takes lengths_age and lengths_incr, and the like
func expandShorthand(operation object) error {
	take := func(key string) any {
		defer delete(operation, key)
		return operation[key]
	}
	ref := func(kind string, name any) object {
		return object{"$ref": fmt.Sprintf("#/components/%s/%s", kind, name)}
	}
	answer := func(description string, schema object) object {
		return object{"200": object{"description": description, "content": object{"application/json": object{"schema": schema}}}}
	}
	responses, names := object{}, []string(nil)
	if schema := take("x-lists"); schema != nil {
		array := object{"type": "array", "items": ref("schemas", schema)}
		page := object{"allOf": []any{ref("schemas", "Page"), object{"type": "object", "properties": object{"items": array}}}}
		responses = answer("An array, or a page if one is asked for", object{"oneOf": []any{array, page}})
		names = []string{"page", "page_size", "name", "use_regex", "sort", "sort_reverse", "columns"}
	}
	if schema := take("x-shows"); schema != nil {
		responses = answer(fmt.Sprint("The ", schema), ref("schemas", schema))
	}
	if take("x-stores") != nil {
		responses = object{"201": ref("responses", "Created"), "204": ref("responses", "Done")}
	}
	if families, given := take("x-samples").([]any); given {
		if names == nil {
			names = []string{"columns"}
		}
		names = append(names, "disable_stats")
		for _, family := range families {
			if names = append(names, fmt.Sprint(family, "_age"), fmt.Sprint(family, "_incr")); family == "lengths" {
				names = append(names, "enable_queue_totals")
			}
		}
	}
	for _, name := range names {
		parameters, _ := operation["parameters"].([]any)
		operation["parameters"] = append(parameters, ref("parameters", name))
	}
	return merge(operation, object{"responses": responses})
}

// merge adds from to into. Only objects may be in both.
func merge(into, from object) error {
	for key, value := range from {
		old, present := into[key]
		if !present {
			into[key] = value
			continue
		}
		a, _ := old.(object)
		b, _ := value.(object)
		if a == nil || b == nil {
			return fmt.Errorf("%s is given twice", key)
		}
		if err := merge(a, b); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
