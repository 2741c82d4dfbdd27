package api_test

import (
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

var description = sync.OnceValues(func() (*openapi3.T, error) {
	text, err := api.OpenAPIDocument()
	if err != nil {
		return nil, err
	}
	return openapi3.NewLoader().LoadFromData(text)
})

// checkDescribed fails the test unless the document describes the response.
func checkDescribed(in *http.Request, r response) {
	r.t.Helper()
	document, err := description()
	brokertest.Must(r.t, err)
	pattern := api.PatternOf(in)
	if pattern == "" {
		return
	}
	responses := document.Paths.Value(pattern).GetOperation(in.Method).Responses
	described := responses.Status(r.status)
	if described == nil && r.status >= 400 {
		described = responses.Default()
	}
	if described == nil {
		r.t.Fatalf("%s: status %d is not described", r.call, r.status)
	}
	if len(r.body) == 0 && len(described.Value.Content) == 0 {
		return
	}
	mediaType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	content := described.Value.Content.Get(mediaType)
	if content == nil {
		r.t.Fatalf("%s: content of type %q is not described", r.call, mediaType)
	}
	if mediaType != "application/json" || content.Schema == nil || in.URL.Query().Has("columns") {
		return
	}
	var body any
	r.into(&body)
	if err := content.Schema.Value.VisitJSON(body); err != nil {
		r.t.Fatalf("%s: the response is not as described: %.600v\n%.2000s", r.call, err, r.body)
	}
	if field := undescribed(body, content.Schema.Value); field != "" {
		r.t.Fatalf("%s: the field %s is not described", r.call, field)
	}
}

// undescribed returns the path of a field that the schema does not mention, or "".
// An object whose schema names no properties may have any.
func undescribed(value any, schema *openapi3.Schema) string {
	for _, choice := range slices.Concat(schema.OneOf, schema.AnyOf) {
		if choice.Value.VisitJSON(value) == nil {
			return undescribed(value, choice.Value)
		}
	}
	properties, items := openapi3.Schemas{}, schema.Items
	var gather func(*openapi3.Schema)
	gather = func(s *openapi3.Schema) {
		for name, property := range s.Properties {
			properties[name] = property
		}
		for _, part := range s.AllOf {
			gather(part.Value)
		}
	}
	gather(schema)
	switch value := value.(type) {
	case []any:
		for i := 0; items != nil && i < len(value); i++ {
			if field := undescribed(value[i], items.Value); field != "" {
				return field
			}
		}
	case object:
		open := len(properties) == 0 || schema.AdditionalProperties.Has != nil || schema.AdditionalProperties.Schema != nil
		for name, inner := range value {
			if property := properties[name]; property != nil {
				if field := undescribed(inner, property.Value); field != "" {
					return "." + name + field
				}
			} else if !open {
				return "." + name
			}
		}
	}
	return ""
}

func TestOpenAPIDescribesExactlyTheRoutes(t *testing.T) {
	_, guest := start(t)
	var served json.RawMessage
	guest.as("", "").get("/api/openapi.json").into(&served)
	document, err := openapi3.NewLoader().LoadFromData(served)
	brokertest.Must(t, err)
	brokertest.Must(t, document.Validate(t.Context()))

	// A route without a description has failed the request above.
	for pattern, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			if !slices.ContainsFunc(api.Routes(), func(r api.Route) bool { return r.Method == method && r.Pattern == pattern }) {
				t.Errorf("%s %s is described, and has no route", method, pattern)
			}
			if operation.Summary == "" {
				t.Errorf("%s %s has no summary", method, pattern)
			}
		}
	}
}
