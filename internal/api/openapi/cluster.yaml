paths:
  /api/cluster:
    get: {summary: "The cluster as this node sees it, with the queues that are in trouble", x-shows: Cluster}
  /api/cluster/nodes/{node}:
    put:
      summary: Let a node join
      description: It joins when it starts with an empty data directory, or at once if it has.
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [address], properties: {address: {type: string, description: "HOST:PORT, where the other nodes reach it"}}}
            example: {address: "mq3:25672"}
      responses: &planned {"204": {description: "The cluster has agreed to it, and /api/cluster shows it being carried out"}}
    delete:
      summary: Move a node's replicas to others, and then take it out of the cluster
      description: It is refused if a majority needs the node. The node stops once it is out.
      parameters: [{name: force, in: query, description: "Delete its durable classic queues, rather than refuse", schema: &boolean {type: boolean}}]
      responses:
        "200":
          description: The cluster has agreed to it. These are the classic queues that are deleted with the node.
          content: {application/json: {schema: {$ref: "#/components/schemas/Loss"}}}
  /api/cluster/nodes/{node}/drain:
    put: {summary: "Have a node hand over its leaders, and take no new queues", responses: *planned}
    delete: {summary: Let a drained node lead and take queues again, responses: *planned}
  /api/cluster/rebalance:
    post: {summary: Spread replicas and leaders evenly over the nodes that are up and not drained, responses: *planned}
components:
  schemas:
    Cluster:
      type: object
      required: [clustered, node]
      properties:
        clustered: *boolean
        advice: {type: string, description: "On a lone node, how to make it a cluster's first member"}
        id: {type: string, description: Empty until the node has joined}
        node: {type: string, description: The node that answers}
        current: {type: boolean, description: "Whether it hears a majority. If not, the rest may be out of date."}
        spare: {type: integer, description: How many more nodes may fail before no majority is left}
        unsettled: {type: integer, description: How many groups of queues are moving replicas or changing leaders}
        nodes:
          type: array
          items:
            type: object
            properties:
              name: &string {type: string}
              address: *string
              member: {type: boolean, description: False for a node that has yet to join}
              running: *boolean
              drained: *boolean
              leaving: *boolean
              leaders: {type: integer, description: The quorum queues that it leads}
              replicas: {type: integer, description: The quorum queues that it holds}
              classic_queues: &integer {type: integer}
              alarm: {type: string, description: "Why it blocks publishers, or empty"}
              problem: {type: string, description: "Why it refuses the node that answers, or empty"}
              last_heard: {type: string, format: date-time}
        queue_counts:
          description: Each queue counts under its worst condition.
          type: object
          properties: {stopped: *integer, at_risk: *integer, lagging: *integer}
        queues:
          description: "The first 1,000 of those, worst first"
          type: array
          items:
            allOf:
              - {$ref: "#/components/schemas/Placement"}
              - type: object
                properties: {vhost: *string, name: *string, type: *string, condition: {type: string, enum: [stopped, at_risk, lagging]}}
    Loss:
      type: object
      required: [summary, current, messages, queues]
      properties:
        summary: {type: string, description: The rest in words}
        current: {type: boolean, description: "False if the node does not answer, so that the counts are the last that it reported"}
        messages: {type: integer, description: The sum of the counts that are known}
        queues:
          description: The fullest first
          type: array
          items:
            type: object
            properties:
              vhost: *string
              name: *string
              durable: *boolean
              messages: {type: integer, nullable: true, description: "Ready, unacked and waiting for a retry. Null if the node has reported none since the one that answers started."}
    Placement:
      type: object
      properties:
        node: {type: string, description: "A classic queue's node, or a quorum queue's leader"}
        state: {type: string, enum: [running, down, minority]}
        leader: {type: string, nullable: true}
        members: &strings {$ref: "#/components/schemas/Strings"}
        online: *strings
        at_risk: {type: boolean, description: One more failure would stop it}
        behind:
          description: The replicas that are up and not up to date
          type: array
          items:
            type: object
            properties:
              node: *string
              lag: {type: integer, description: The log entries that it has lacked for a second or more}
              copying: {type: boolean, description: "It is getting its first copy, and has no vote yet"}
