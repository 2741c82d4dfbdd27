package api

import "slices"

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
func (r route) upTo(bytes int64) route {
	r.bodyLimit = func(*server) int64 { return bytes }
	return r
}

// reaching returns the route with another rule for its {vhost}.
func (r route) reaching(rule reach) route {
	r.reach = rule
	return r
}

// routes is every route.
func routes() []route {
	return slices.Concat(
		backupRoutes(),
		definitionsRoutes(),
		healthRoutes(),
		loginRoutes(),
		capacityRoutes(),
		openAPIRoutes(),
		overviewRoutes(),
		checkRoutes(),
		clusterRoutes(),
		connectionRoutes(),
		channelRoutes(),
		exchangeRoutes(),
		queueRoutes(),
		bindingRoutes(),
		messageRoutes(),
		vhostRoutes(),
		userRoutes(),
		permissionRoutes(),
		policyRoutes(),
		limitRoutes(),
		parameterRoutes(),
		tunnelRoutes(),
		peekRoutes(),
		replayRoutes(),
		lostRoutes(),
		explainRoutes(),
		doctorRoutes(),
		searchRoutes(),
		graphRoutes(),
	)
}
