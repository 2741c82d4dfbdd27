paths:
  /api/queues:
    get: &queues {summary: The queues of every vhost within reach, x-lists: Queue, x-samples: [lengths, msg_rates, data_rates]}
  /api/queues/detailed:
    get: {<<: *queues, summary: The same as /api/queues}
  /api/queues/{vhost}:
    get: {<<: *queues, summary: The queues of a vhost}
  /api/queues/{vhost}/{queue}:
    get: {summary: A queue and its consumers, x-shows: Queue, x-samples: [lengths, msg_rates, data_rates]}
    put:
      summary: Declare a queue
      x-stores: true
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                type: {type: string, description: The same as the argument x-queue-type}
                durable: &boolean {type: boolean}
                auto_delete: *boolean
                arguments: &table {$ref: "#/components/schemas/Table"}
            example: {durable: true}
    delete:
      summary: Delete a queue
      parameters:
        - {name: if-empty, in: query, schema: *boolean}
        - &unused {name: if-unused, in: query, schema: *boolean}
      responses: &done {"204": {$ref: "#/components/responses/Done"}}
  /api/queues/{vhost}/{queue}/contents:
    delete: {summary: Purge a queue's ready messages and those that wait for a retry, responses: *done}
  /api/queues/{vhost}/{queue}/bindings:
    get: {summary: The bindings to a queue, x-lists: Binding}
  /api/queues/{vhost}/{queue}/get:
    post:
      summary: Take messages from a queue
      description: >-
        This is a delivery, so a message that is requeued is marked redelivered, and it counts
        towards a delivery limit. It stops early once it holds 64 MiB, or a 32nd of the memory-limit.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [count, ackmode]
              properties:
                count: {type: integer, minimum: 0}
                ackmode: {type: string, enum: [ack_requeue_true, ack_requeue_false, reject_requeue_true, reject_requeue_false]}
                encoding: {type: string, enum: [auto, base64], default: auto}
                truncate: {type: integer, minimum: 0, description: The most bytes of each body to show}
            example: {count: 1, ackmode: ack_requeue_true, encoding: auto}
      responses:
        "200":
          description: The messages
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/TakenMessage"}}}}

  /api/exchanges:
    get: {summary: The exchanges of every vhost within reach, x-lists: Exchange, x-samples: []}
  /api/exchanges/{vhost}:
    get: {summary: The exchanges of a vhost, x-lists: Exchange, x-samples: []}
  /api/exchanges/{vhost}/{exchange}:
    get: {summary: An exchange, x-shows: Exchange, x-samples: []}
    put:
      summary: Declare an exchange
      x-stores: true
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                type: {type: string, default: direct}
                durable: *boolean
                auto_delete: *boolean
                internal: *boolean
                arguments: *table
            example: {type: topic, durable: true}
    delete: {summary: Delete an exchange, parameters: [*unused], responses: *done}
  /api/exchanges/{vhost}/{exchange}/bindings/source:
    get: {summary: The bindings from an exchange, x-lists: Binding}
  /api/exchanges/{vhost}/{exchange}/bindings/destination:
    get: {summary: The bindings to an exchange, x-lists: Binding}
  /api/exchanges/{vhost}/{exchange}/publish:
    post:
      summary: Publish a message
      description: >-
        It is mandatory, and the answer comes when a confirm would. A full queue and a missing
        right are 400, and an alarm is 503.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [routing_key, payload]
              properties:
                routing_key: &string {type: string}
                properties: &properties {$ref: "#/components/schemas/MessageProperties"}
                payload: *string
                payload_encoding: &encoding {type: string, enum: [string, base64]}
            example: {routing_key: order.paid, properties: {delivery_mode: 2}, payload: hello, payload_encoding: string}
      responses:
        "200":
          description: Whether it reached a queue
          content: {application/json: {schema: {type: object, required: [routed], properties: {routed: *boolean}}}}

  /api/bindings:
    get: {summary: The bindings of every vhost within reach, description: The filter by name looks at the destination., x-lists: Binding}
  /api/bindings/{vhost}:
    get: {summary: The bindings of a vhost, x-lists: Binding}
  /api/bindings/{vhost}/e/{source}/q/{queue}: &between
    get: {summary: The bindings between two ends, x-lists: Binding}
    post:
      summary: Add a binding
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {routing_key: *string, arguments: *table}}
            example: {routing_key: "order.#"}
      responses:
        "201":
          description: It exists
          headers: {Location: {description: "DESTINATION/PROPERTIES_KEY, relative to the request", schema: *string}}
  /api/bindings/{vhost}/e/{source}/e/{exchange}: *between
  /api/bindings/{vhost}/e/{source}/q/{queue}/{properties_key}: &binding
    get: {summary: A binding, x-shows: Binding}
    delete: {summary: Remove a binding, responses: *done}
  /api/bindings/{vhost}/e/{source}/e/{exchange}/{properties_key}: *binding

components:
  schemas:
    Queue:
      allOf:
        - {$ref: "#/components/schemas/Lengths"}
        - {$ref: "#/components/schemas/Traffic"}
        - {$ref: "#/components/schemas/Placement"}
        - type: object
          required: [name, vhost, type, node, durable, auto_delete, exclusive, arguments]
          properties:
            name: *string
            vhost: *string
            type: {type: string, enum: [classic, quorum]}
            durable: *boolean
            auto_delete: *boolean
            exclusive: *boolean
            owner_pid_details: {$ref: "#/components/schemas/ConnectionDetails"}
            arguments: *table
            policy: &optional {type: string, nullable: true}
            operator_policy: *optional
            effective_policy_definition: *table
            effective_settings:
              description: What is in force, under the names of arguments, and where each came from
              type: array
              items:
                type: object
                properties:
                  name: *string
                  value: {}
                  source: {type: string, enum: [argument, policy, operator_policy]}
            consumers: &integer {type: integer}
            consumer_details: {type: array, items: {$ref: "#/components/schemas/Consumer"}, description: Not in listings}
            exclusive_consumer_tag: *optional
            single_active_consumer_tag: *optional
            message_bytes: *integer
            message_bytes_ready: *integer
            message_bytes_unacknowledged: *integer
            memory: {type: integer, description: Bytes that its messages hold in memory}
            disk: {type: integer, description: Bytes that its messages take on disk}
            idle_since: {type: string, format: date-time, description: Absent while it is in use}
            message_stats: &stats {$ref: "#/components/schemas/MessageStats"}
    Exchange:
      type: object
      required: [name, vhost, type, durable, auto_delete, internal, arguments]
      properties:
        name: *string
        vhost: *string
        type: *string
        durable: *boolean
        auto_delete: *boolean
        internal: *boolean
        arguments: *table
        policy: *optional
        alternate_exchange:
          description: The one in force. It is absent if there is none.
          type: object
          properties:
            name: *string
            source: {type: string, enum: [argument, policy]}
            exists: *boolean
        messages_delayed: {type: integer, description: Held until they are due}
        message_stats: *stats
        unroutable_keys:
          description: The latest keys that matched nothing, newest first
          type: array
          items:
            type: object
            properties:
              routing_key: *string
              count: *integer
              last_seen: {type: string, format: date-time}
    Binding:
      type: object
      required: [vhost, source, destination, destination_type, routing_key, arguments, properties_key]
      properties:
        vhost: *string
        source: *string
        destination: *string
        destination_type: {type: string, enum: [queue, exchange]}
        routing_key: *string
        arguments: *table
        properties_key: {type: string, description: Names the binding in a path}
    MessageProperties:
      type: object
      properties:
        content_type: *string
        content_encoding: *string
        headers: *table
        delivery_mode: *integer
        priority: *integer
        correlation_id: *string
        reply_to: *string
        expiration: *string
        message_id: *string
        timestamp: *integer
        type: *string
        user_id: *string
        app_id: *string
        cluster_id: *string
    TakenMessage:
      type: object
      required: [exchange, routing_key, redelivered, message_count, properties, payload, payload_encoding, payload_bytes]
      properties:
        exchange: *string
        routing_key: *string
        redelivered: *boolean
        message_count: {type: integer, description: How many were left}
        properties: *properties
        payload: *string
        payload_encoding: *encoding
        payload_bytes: *integer
