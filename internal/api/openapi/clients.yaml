paths:
  /api/connections:
    get: &connections
      summary: Open connections
      description: A caller who may not monitor sees only their own.
      x-lists: Connection
      x-samples: []
  /api/vhosts/{vhost}/connections:
    get: {<<: *connections, summary: The connections to a vhost}
  /api/connections/username/{user}:
    get: {<<: *connections, summary: The connections of a user}
    delete: &close
      summary: Close the connections of a user
      description: Only an administrator may close another user's.
      parameters: [{name: X-Reason, in: header, description: What the client is told, schema: &string {type: string}}]
      responses: {"204": {description: It is being closed}}
  /api/connections/{connection}:
    get: {summary: A connection, x-shows: Connection, x-samples: []}
    delete: {<<: *close, summary: Close a connection}
  /api/channels:
    get: &channels {<<: *connections, summary: Open channels, x-lists: Channel}
  /api/vhosts/{vhost}/channels:
    get: {<<: *channels, summary: The channels in a vhost}
  /api/connections/{connection}/channels:
    get: {<<: *channels, summary: The channels of a connection}
  /api/channels/{channel}:
    get: {summary: A channel and its consumers, x-shows: Channel, x-samples: []}
  /api/consumers:
    get: {summary: The consumers of every vhost within reach, description: The filter by name looks at the tag., x-lists: Consumer}
  /api/consumers/{vhost}:
    get: {summary: The consumers in a vhost, x-lists: Consumer}
components:
  schemas:
    ConnectionDetails:
      type: object
      properties: &details
        name: *string
        peer_host: *string
        peer_port: &integer {type: integer}
    Connection:
      allOf:
        - {$ref: "#/components/schemas/Traffic"}
        - type: object
          required: [name, user, vhost, state, channels]
          properties:
            <<: *details
            user_provided_name: *string
            user: *string
            vhost: *string
            node: *string
            type: *string
            protocol: *string
            state: {type: string, enum: [running, blocking, blocked]}
            host: *string
            port: *integer
            channels: *integer
            connected_at: {type: integer, description: Unix milliseconds}
            auth_mechanism: *string
            client_properties: &table {$ref: "#/components/schemas/Table"}
            timeout: {type: integer, description: The heartbeat in seconds}
            frame_max: *integer
            channel_max: *integer
            send_pend: {type: integer, description: Bytes that await the socket}
            ssl: &boolean {type: boolean}
            ssl_protocol: *string
            ssl_cipher: *string
            peer_cert_subject: *string
            peer_cert_issuer: *string
            peer_cert_validity: *string
    Channel:
      type: object
      required: [name, number, user, vhost, connection_details]
      properties:
        name: *string
        number: *integer
        user: *string
        vhost: *string
        node: *string
        state: {type: string, enum: [running, blocked]}
        connection_details: {$ref: "#/components/schemas/ConnectionDetails"}
        confirm: *boolean
        transactional: *boolean
        prefetch_count: *integer
        global_prefetch_count: *integer
        consumer_count: *integer
        consumer_details: {type: array, items: {$ref: "#/components/schemas/Consumer"}, description: Not in listings}
        messages_unacknowledged: *integer
        messages_unconfirmed: *integer
        messages_uncommitted: *integer
        oldest_unacknowledged: {type: string, format: date-time, description: About when it was delivered}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
    Consumer:
      type: object
      required: [consumer_tag, queue, channel_details]
      properties:
        consumer_tag: *string
        queue: {type: object, properties: {name: *string, vhost: *string}}
        channel_details:
          type: object
          properties: {<<: *details, connection_name: *string, number: *integer, user: *string, node: *string}
        ack_required: *boolean
        exclusive: *boolean
        arguments: *table
        prefetch_count: *integer
        messages_unacknowledged: *integer
        active: *boolean
        activity_status: {type: string, enum: [up, single_active, waiting]}
        consumer_timeout: {type: integer, description: "Milliseconds, or 0 for none"}
