package api

import (
	"slices"
	"strings"
)

// route is one method on one path.
type route struct {
	method string
	// pattern is the path, in which {name} stands for any one segment. If it has
	// {vhost}, the vhost must exist and be within the caller's reach.
	pattern string
	who     access
	reach   reach
	// handle answers through the request, or returns an error. If it does
	// neither, the answer is 204.
	handle func(*request) error
	// bodyLimit is the most bytes of body, if not defaultBodyLimit.
	bodyLimit func(*server) int64
	// limitSetting is what that follows from, if anything.
	limitSetting string
	// counts says that it needs the present counts of queues, wherever they are.
	counts bool
}

const defaultBodyLimit = 1 << 20

func get(pattern string, who access, handle func(*request) error) route {
	return route{method: "GET", pattern: pattern, who: who, handle: handle}
}

func put(pattern string, who access, handle func(*request) error) route {
	return route{method: "PUT", pattern: pattern, who: who, handle: handle}
}

func post(pattern string, who access, handle func(*request) error) route {
	return route{method: "POST", pattern: pattern, who: who, handle: handle}
}

func del(pattern string, who access, handle func(*request) error) route {
	return route{method: "DELETE", pattern: pattern, who: who, handle: handle}
}

// upTo returns the route with another limit on its body.
func (r route) upTo(bytes int64) route { return r.limitedBy("", func(*server) int64 { return bytes }) }

// limitedBy is upTo for a limit that depends on a setting.
func (r route) limitedBy(setting string, limit func(*server) int64) route {
	r.bodyLimit, r.limitSetting = limit, setting
	return r
}

// reaching returns the route with another rule for its {vhost}.
func (r route) reaching(rule reach) route {
	r.reach = rule
	return r
}

// counting marks those of the routes that show the counts of queues, or act on them.
func counting(routes []route) []route {
	for i, r := range routes {
		routes[i].counts = r.method == "GET" || strings.HasSuffix(r.pattern, "/replay") || strings.HasSuffix(r.pattern, "/messages")
	}
	return routes
}

// routes is every route.
func routes() []route {
	return slices.Concat(
		backupRoutes(),
		definitionsRoutes(),
		healthRoutes(),
		loginRoutes(),
		counting(capacityRoutes()),
		openAPIRoutes(),
		overviewRoutes(),
		checkRoutes(),
		clusterRoutes(),
		connectionRoutes(),
		channelRoutes(),
		exchangeRoutes(),
		counting(queueRoutes()),
		bindingRoutes(),
		messageRoutes(),
		counting(vhostRoutes()),
		userRoutes(),
		permissionRoutes(),
		policyRoutes(),
		limitRoutes(),
		parameterRoutes(),
		tunnelRoutes(),
		counting(peekRoutes()),
		counting(replayRoutes()),
		counting(lostRoutes()),
		counting(explainRoutes()),
		doctorRoutes(),
		searchRoutes(),
		graphRoutes(),
	)
}
