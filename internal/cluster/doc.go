// Package cluster makes several nodes one broker. Consensus is etcd's Raft.
//
// # Groups
//
// The topology is one Raft group, on every node. Quorum queues share a few more,
// about four for each node, so that thousands of idle queues cost no more than a
// dozen, a busy group batches across its queues, and a failure takes a handful of
// elections. One goroutine drives all of a node's groups (loop.go), and their
// logs go to the node's one journal (storage.go).
//
// # Sites, ports and services
//
// A site is where queues are: a node for classic ones, a group for replicated
// ones. Each node reaches a site through a port (port.go), which sends to
// whichever node runs its service (service.go), itself included. A service lasts
// for one epoch: one run of a node, or one spell of leadership. When the epoch
// changes, the port subscribes its consumers again and resends what has had no
// answer, and the group's log tells the new service what it has had already.
//
// # What must stay true
//
//   - A publish is answered only once a majority has synced it, and no consumer
//     sees it earlier.
//   - A service's records enter the log in order or, from some point on, not at
//     all. So the highest number that a sender has got in speaks for all before it.
//   - Every replica holds a prefix of each queue's messages, less some that have
//     been settled. So a snapshot is only what the receiver lacks (snapshot.go),
//     and what is damaged on one disk is borrowed back, never let go (lend.go).
//   - A node that has lost its disk comes back under a new number, and a replica
//     that is made again under a new id, so no vote is ever forgotten.
//   - A node that cannot hear a majority takes no publishes, since its routes may
//     be out of date (lease.go).
//
// Locks are taken in this order: Node.mu, a service's, the topology's, a queue's
// or a port's, a sink's, and last Node.state, the inbox and links.
package cluster
