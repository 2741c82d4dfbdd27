package api

import (
	"net/http"
	"sync"
)

// Route is what tests know of a route.
type Route struct{ Method, Pattern, Who string }

// Routes lists the route table.
func Routes() (all []Route) {
	for _, r := range routes() {
		all = append(all, Route{r.method, r.pattern, string(r.who)})
	}
	return all
}

var table = sync.OnceValue(func() *router { return newRouter(routes()) })

// PatternOf returns the pattern of the route that serves a request, or "".
func PatternOf(in *http.Request) string {
	if r := table().find(splitPath(in.URL))[in.Method]; r != nil {
		return r.pattern
	}
	return ""
}

// OpenAPIDocument is what /api/openapi.json serves.
var OpenAPIDocument = openAPIDocument
