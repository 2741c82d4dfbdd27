paths:
  /api/doctor:
    get:
      summary: What is wrong, each with its fix
      description: >-
        It covers the vhosts that the caller sees. Findings about the node, and other users' connections, are
        for those who may monitor. Routing keys are given only with read permission on their source.
      parameters: &parameters
        - {name: unacked_for, in: query, description: The milliseconds after which an unacked message is a finding, schema: {type: integer, minimum: 1, default: 1800000}}
      responses: &report
        "200":
          description: The findings, most urgent first. A healthy broker has none.
          content:
            application/json:
              schema:
                type: object
                required: [findings, omitted]
                properties:
                  findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
                  omitted: {type: object, additionalProperties: {type: integer}, description: "By kind, how many more there are than the 50 that are listed"}
  /api/doctor/{vhost}:
    get:
      summary: What is wrong in one vhost or with the node, each with its fix
      parameters: *parameters
      responses: *report
components:
  schemas:
    Finding:
      type: object
      required: [kind, severity, about, cause, details, fix]
      properties:
        kind:
          type: string
          enum:
            [cut-off, queue-leaderless, queue-node-down,
             disk-full, publishers-blocked, blocked-consumer, damaged-messages, lost-dropped, unroutable-dropped,
             alternate-missing, alternate-unbound, dead-letter-missing, dead-letter-unbound, lost-messages,
             node-down, queue-at-risk, replica-lagging,
             strays-waiting, redelivery-loop, queue-growing, unacked-long, disk-low, argument-misspelt,
             argument-misplaced, not-durable, dedup-forgetting, connection-churn, leaders-uneven]
          description: |
            What each is about, and its details. Those in brackets may be absent.

            | Kind | About | Details |
            |---|---|---|
            | disk-full, disk-low | node | free, limit |
            | publishers-blocked | node | connections, alarm |
            | blocked-consumer | connection | user |
            | damaged-messages | node | messages, files |
            | lost-dropped | node | messages |
            | unroutable-dropped | exchange | messages, (keys, similar, destination) |
            | alternate-missing, alternate-unbound | exchange | exchange, others, (similar) |
            | dead-letter-missing, dead-letter-unbound | queue | exchange, others, (key, similar, destination) |
            | lost-messages | its source, which may be gone | messages, cause, (expires_at) |
            | strays-waiting | the queue that holds them | messages, exchange, (keys, similar, destination) |
            | redelivery-loop | queue | redeliveries |
            | queue-growing | queue | messages, growth, (died_in) |
            | unacked-long | queue | seconds, (connection, channel) |
            | argument-misspelt, argument-misplaced | queue or exchange | argument, meant |
            | not-durable | queue | messages |
            | dedup-forgetting | queue | ids, window |
            | connection-churn | node | closed, open |
            | cut-off | the node that answers | joined, (nodes) |
            | node-down | node | joined, (seconds) |
            | queue-leaderless, queue-at-risk | queue | members, online |
            | queue-node-down | queue | node |
            | replica-lagging | node | queues, names, entries |
            | leaders-uneven | node | queues, total |
        severity: {type: string, enum: [critical, warning]}
        about:
          type: object
          required: [type, name]
          properties:
            type: {type: string, enum: [queue, exchange, connection, node]}
            vhost: {type: string}
            name: {type: string, description: The default exchange's is empty}
        cause: {type: string, description: "In English sentences, whose subject is what it is about"}
        details:
          type: object
          properties:
            messages: {type: integer, format: int64}
            exchange: {type: string, description: "The alternate or dead-letter exchange, or the one that could not route the strays"}
            others: {type: integer, description: How many more queues or exchanges have the same broken route}
            key: {type: string, description: The key of dead letters that has no route}
            keys: {type: array, items: {type: string}, description: "Keys that still have no route, latest or commonest first. For strays it is empty once they can be replayed."}
            similar: {type: string, description: "An existing name or binding key that the missing one, or the first of keys, is close to"}
            destination: {type: string, description: The queue that the key probably should be bound to}
            cause: {$ref: "#/components/schemas/LostCause"}
            expires_at: {type: string, format: date-time, description: When the oldest will be dropped}
            redeliveries: {type: integer, format: int64}
            growth: {type: integer, format: int64, description: In the last 10 minutes}
            died_in: {type: string, description: The queue whose dead letters these are}
            seconds: {type: integer, format: int64}
            connection: {type: string}
            channel: {type: integer}
            user: {type: string}
            argument: {type: string}
            meant: {type: string}
            ids: {type: integer, format: int64}
            window: {type: integer, format: int64, description: In milliseconds}
            closed: {type: integer, format: int64, description: In the last minute}
            open: {type: integer}
            connections: {type: integer}
            alarm: {type: string}
            free: {type: integer, format: int64}
            limit: {type: integer, format: int64}
            files: {type: integer}
            joined: {type: boolean}
            node: {type: string}
            nodes: {type: array, items: {type: string}, description: Those that it does not hear}
            members: {type: array, items: {type: string}}
            online: {type: array, items: {type: string}}
            queues: {type: integer}
            names: {type: array, items: {type: string}, description: The first of those queues}
            entries: {type: integer, format: int64}
            total: {type: integer, description: All quorum queues}
        fix:
          type: object
          required: [text, commands]
          properties:
            text: {type: string}
            commands: {type: array, items: {type: string}, description: "For a POSIX shell, in order"}
