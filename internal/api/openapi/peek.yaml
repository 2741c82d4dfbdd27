paths:
  /api/queues/{vhost}/{name}/messages:
    get:
      summary: Look at a queue's messages without changing them
      description: It needs read permission on the queue. Order, the redelivered flag and the delivery count stay as they are.
      parameters:
        - &state {name: state, in: query, description: "retrying is those that wait for a delayed retry", schema: {type: string, enum: [ready, unacked, retrying], default: ready}}
        - &from {name: from, in: query, description: "The position to begin at, counting all messages whatever the filter", schema: {type: integer, minimum: 0, default: 0}}
        - &limit {name: limit, in: query, description: "A page also ends once it holds 8 MiB", schema: {type: integer, minimum: 1, maximum: 1000, default: 20}}
        - &truncate {name: truncate, in: query, description: The most bytes of each body, schema: {type: integer, minimum: 0, maximum: 1048576, default: 4096}}
        - &encoding {name: encoding, in: query, description: auto gives UTF-8 as text, schema: {type: string, enum: [auto, base64], default: auto}}
        - &id {name: id, in: query, description: Only the message with this id, schema: {type: string}}
        - &key {name: key, in: query, description: "A routing key, in which * and # are wildcards. A dead letter also matches by the key that it died with.", schema: {type: string}}
        - &header {name: header, in: query, description: "NAME for a header that must be present, or NAME=VALUE with its value as text", schema: {type: array, items: {type: string}}}
        - &body {name: body, in: query, description: Text that the body must contain, schema: {type: string}}
        - &minAge {name: min_age, in: query, description: The least milliseconds since the message arrived here, schema: {type: integer, format: int64, minimum: 0}}
        - &maxAge {name: max_age, in: query, description: The most milliseconds since the message arrived here, schema: {type: integer, format: int64, minimum: 0}}
      responses: &page
        "200":
          description: A page of messages, in the order of delivery. Those that wait for their time are in the order of arrival.
          content:
            application/json:
              schema:
                type: object
                required: [total, messages, next]
                properties:
                  total: {type: integer, description: All messages whatever the filter}
                  messages: {type: array, items: {$ref: "#/components/schemas/PeekedMessage"}}
                  next: {type: integer, nullable: true, description: "The from of the next page, or null at the end"}
  /api/queues/{vhost}/{name}/messages/{id}/body:
    get:
      summary: Download the whole body of a queue's message
      parameters: [*state]
      responses: &download
        "200": {description: The body, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
  /api/exchanges/{vhost}/{name}/messages:
    get:
      summary: Look at the messages that a delayed exchange holds
      description: It needs read permission on the exchange.
      parameters: [*from, *limit, *truncate, *encoding, *id, *key, *header, *body, *minAge, *maxAge]
      responses: *page
  /api/exchanges/{vhost}/{name}/messages/{id}/body:
    get:
      summary: Download the whole body of a delayed message
      responses: *download
  /api/queues/{vhost}/{name}/replay:
    post:
      summary: Return a queue's strays and dead letters to where they were meant to go
      description: >-
        It needs read permission on the queue, and write permission on the exchange that a stray is routed from
        or the queue that a dead letter returns to. Each move is atomic. Closing the request stops the replay.
      parameters: [*id, *key, *header, *body, *minAge, *maxAge]
      requestBody: &options
        content:
          application/json:
            schema:
              type: object
              properties:
                dry_run: {type: boolean, description: Only report what would happen}
                limit: {type: integer, minimum: 0, description: "The most to move, or 0 for all"}
                rate: {type: number, minimum: 0, description: "The most to move each second, or 0 for full speed"}
                to_queue: {type: string, description: Move them to this queue instead}
                to_exchange: {type: string, description: Publish them to this exchange instead}
                to_key: {type: string, description: "With to_exchange, the key to use in place of their own"}
            example: {dry_run: true}
      responses: &progress
        "200":
          description: >-
            One JSON object on each line: at the start, a few times a second, and last with done set, when all
            that it reports is durable. An answer that ends without that line was cut short.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/ReplayReport"}}}
  /api/lost:
    get:
      summary: The lost-and-found of every vhost, by source and cause
      parameters:
        - &cause {name: cause, in: query, schema: {$ref: "#/components/schemas/LostCause"}}
        - &source {name: source, in: query, description: The queue or exchange that lost them, schema: {type: string}}
        - &sourceKind {name: source_kind, in: query, schema: {type: string, enum: [queue, exchange]}}
      responses: &shelves
        "200":
          description: The shelves whose source the caller may read, largest first within each vhost
          content:
            application/json:
              schema:
                type: object
                required: [shelves, max_bytes, max_age]
                properties:
                  shelves:
                    type: array
                    items:
                      type: object
                      required: [vhost, messages, bytes]
                      allOf: [{$ref: "#/components/schemas/ShelfName"}]
                      properties:
                        vhost: {type: string}
                        messages: {type: integer}
                        bytes: {type: integer, format: int64, description: What they count for against max_bytes}
                        oldest_at: {type: string, format: date-time}
                  max_bytes: {type: integer, format: int64, description: The bound for each vhost}
                  max_age: {type: integer, format: int64, description: "How long a message is kept, in milliseconds"}
                  dropped: {type: integer, format: int64, description: "Messages that have passed the bounds since the node started, for those who may monitor"}
  /api/lost/{vhost}:
    get:
      summary: A vhost's lost-and-found, by source and cause
      parameters: [*cause, *source, *sourceKind]
      responses: *shelves
  /api/lost/{vhost}/messages:
    get:
      summary: Look at lost messages
      description: It covers the sources that the caller may read.
      parameters: [*cause, *source, *sourceKind, *from, *limit, *truncate, *encoding, *id, *key, *header, *body, *minAge, *maxAge]
      responses: *page
    delete:
      summary: Drop lost messages
      description: It covers the sources that the caller may read.
      parameters: [*cause, *source, *sourceKind]
      responses:
        "200":
          description: They are gone, durably
          content: {application/json: {schema: {type: object, required: [purged], properties: {purged: {type: integer}}}}}
  /api/lost/{vhost}/messages/{id}/body:
    get:
      summary: Download the whole body of a lost message
      responses: *download
  /api/lost/{vhost}/replay:
    post:
      summary: Try lost messages again
      description: It covers the sources that the caller may read, and is otherwise as the replay of a queue.
      parameters: [*cause, *source, *sourceKind, *id, *key, *header, *body, *minAge, *maxAge]
      requestBody: *options
      responses: *progress
components:
  schemas:
    LostCause:
      type: string
      enum:
        [alternate-missing, alternate-unbound, alternate-cyclic, alternate-full, dead-letter-missing, dead-letter-unbound,
         dead-letter-cyclic, dead-letter-full, delivery-limit, delayed-unroutable, delayed-full]
    ShelfName:
      type: object
      required: [source, source_kind, cause, reason]
      properties:
        source: {type: string}
        source_kind: {type: string, enum: [queue, exchange]}
        cause: {$ref: "#/components/schemas/LostCause"}
        reason: {type: string, description: The cause in words}
    PeekedMessage:
      type: object
      required:
        [id, position, exchange, routing_key, redelivered, delivery_count, enqueued_at, properties, payload, payload_encoding,
         payload_bytes, truncated, deaths]
      properties:
        id: {type: string, description: Names the message for as long as it stays where it is}
        position: {type: integer, description: How many messages are ahead of it}
        exchange: {type: string}
        routing_key: {type: string}
        redelivered: {type: boolean, description: It has been delivered before}
        delivery_count: {type: integer, description: "How often it has been requeued, if its queue counts that"}
        enqueued_at: {type: string, format: date-time, description: When it arrived here}
        expires_at: {type: string, format: date-time}
        due_at: {type: string, format: date-time, description: When a delay or the wait for a retry ends}
        properties: {type: object, additionalProperties: true, description: "As a get gives them, such as content_type and headers. BCC is never shown."}
        payload: {type: string}
        payload_encoding: {type: string, enum: [string, base64]}
        payload_bytes: {type: integer, description: The size of the whole body}
        truncated: {type: boolean}
        deaths:
          description: Its history, newest first. It is empty if a publisher wrote the x-death header.
          type: array
          items:
            type: object
            required: [queue, reason, count, time, exchange, routing_keys]
            properties:
              queue: {type: string}
              reason: {type: string, enum: [rejected, expired, maxlen, delivery_limit]}
              count: {type: integer}
              time: {type: string, format: date-time, description: Of the first such death}
              exchange: {type: string}
              routing_keys: {$ref: "#/components/schemas/Strings"}
        died_in: {type: string, description: The queue that dead-lettered it}
        stray_of: {type: string, description: The exchange that could not route it}
        meant_for: {type: string, description: The full queue that refused a lost message}
        lost: {$ref: "#/components/schemas/ShelfName"}
    ReplayReport:
      type: object
      required: [done, dry_run, total, scanned, matched, moved, destinations, stayed]
      properties:
        done: {type: boolean}
        dry_run: {type: boolean}
        total: {type: integer, description: The messages that were there at the start}
        scanned: {type: integer}
        matched: {type: integer, description: Those of the scanned that passed the filter}
        moved: {type: integer}
        blocked: {type: string, description: The alarm that the replay is waiting on}
        destinations:
          description: Largest first. A message may go to several.
          type: array
          items:
            type: object
            required: [kind, name, messages]
            properties:
              kind: {type: string, enum: [queue, exchange], description: An exchange is a delayed one that holds them}
              name: {type: string}
              messages: {type: integer}
        stayed:
          description: The matched messages that are still in place, largest group first
          type: array
          items:
            type: object
            required: [kind, name, key, reason, messages]
            properties:
              kind:
                type: string
                enum:
                  [no-origin, no-route, no-route-for-others, queue-full, queue-missing, queue-refused, exchange-missing,
                   exchange-refused, key-refused, dead-letter-missing, dead-letter-unbound, dead-letter-cyclic]
              name: {type: string, description: "The queue or exchange in the way. For a dead-letter kind, the queue that they died in."}
              key: {type: string, description: The key of no-route}
              reason: {type: string}
              messages: {type: integer}
