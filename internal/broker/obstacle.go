package broker

import (
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// Obstacle is why a replay leaves a message where it is.
type Obstacle struct {
	Kind ObstacleKind
	// Name is the queue or exchange that is in the way, and Key the key of NoRoute.
	Name, Key string
}

// ObstacleKind is one of the constants below, or the Cause of a dead-letter route
// that still leads nowhere, with the queue that has that route as the name.
type ObstacleKind string

// The kinds of obstacle.
const (
	NoOrigin ObstacleKind = "no-origin"
	NoRoute  ObstacleKind = "no-route"
	// NoRouteForOthers takes the place of NoRoute once a report names many keys.
	NoRouteForOthers ObstacleKind = "no-route-for-others"
	QueueFull        ObstacleKind = "queue-full"
	QueueMissing     ObstacleKind = "queue-missing"
	QueueRefused     ObstacleKind = "queue-refused"
	ExchangeMissing  ObstacleKind = "exchange-missing"
	ExchangeRefused  ObstacleKind = "exchange-refused"
	KeyRefused       ObstacleKind = "key-refused"
)

func (o Obstacle) Error() string {
	switch o.Kind {
	case NoOrigin:
		return "it is neither a dead letter nor a stray, so it needs a destination"
	case NoRoute:
		return fmt.Sprintf("exchange '%s' has no route for key '%s'", o.Name, o.Key)
	case NoRouteForOthers:
		return fmt.Sprintf("exchange '%s' has no route for other keys", o.Name)
	case QueueFull:
		return fmt.Sprintf("queue '%s' is full", o.Name)
	case QueueMissing:
		return fmt.Sprintf("queue '%s' does not exist", o.Name)
	case QueueRefused:
		return fmt.Sprintf("the user may not write to queue '%s'", o.Name)
	case ExchangeMissing:
		return fmt.Sprintf("exchange '%s' does not exist", o.Name)
	case ExchangeRefused:
		return fmt.Sprintf("the user may not write to exchange '%s'", o.Name)
	case KeyRefused:
		return fmt.Sprintf("a topic permission of exchange '%s' refuses one of its keys", o.Name)
	}
	return fmt.Sprintf("it died in queue '%s', and %s", o.Name, Causes[Cause(o.Kind)])
}

func fullObstacle(q *queue.Queue) Obstacle {
	return Obstacle{Kind: QueueFull, Name: q.Owner().(*topology.Queue).Name}
}

// mostObstacles bounds a report: past it, obstacles no longer name keys.
const mostObstacles = 20

// stay counts a message that an Obstacle keeps in place.
func (r *replay) stay(why error) {
	o, _ := errors.AsType[Obstacle](why)
	if o.Kind == NoRoute && r.report.Stayed[o] == 0 && len(r.report.Stayed) >= mostObstacles {
		o.Kind, o.Key = NoRouteForOthers, ""
	}
	r.report.Stayed[o]++
}
