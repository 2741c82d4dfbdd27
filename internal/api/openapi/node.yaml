paths:
  /api/overview:
    get:
      summary: Totals and rates
      description: They cover every node for a caller who may monitor, and otherwise the caller's vhosts and connections.
      x-shows: Overview
      x-samples: [lengths, msg_rates, node_stats]
  /api/cluster-name:
    get: {summary: The cluster's name, x-shows: ClusterName}
    put:
      summary: Name the cluster
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ClusterName"}, example: {name: production}}}}
      responses: {"204": {$ref: "#/components/responses/Done"}}
  /api/nodes:
    get: {summary: "The nodes, running or not", x-lists: Node, x-samples: [node_stats, data_rates]}
  /api/nodes/{node}:
    get: {summary: A node, x-shows: Node, x-samples: [node_stats, data_rates]}
  /api/health/checks/alarms:
    get:
      summary: Fails while any node blocks publishers
      responses: &check {"200": {$ref: "#/components/responses/Check"}, "503": {$ref: "#/components/responses/Check"}}
  /api/health/checks/local-alarms:
    get: {summary: Fails while this node is why publishers are blocked, responses: *check}
  /api/health/checks/certificate-expiration/{within}/{unit}:
    get: {summary: "Fails if a listener's certificate expires within so many days, weeks, months or years", responses: *check}
  /api/health/checks/port-listener/{port}:
    get: {summary: Fails unless the node listens on the port, responses: *check}
  /api/health/checks/protocol-listener/{protocols}:
    get: {summary: "Fails unless the node listens for each protocol, with commas between", responses: *check}
  /api/health/checks/virtual-hosts: &serving
    get: {summary: "Fails if the node's storage has, or it is cut off from its cluster", responses: *check}
  /api/health/checks/node-is-quorum-critical:
    get: {summary: "Fails if stopping this node would stop the cluster, or a quorum queue", responses: *check}
  /api/health/checks/is-in-service: *serving
  /api/health/checks/ready-to-serve-clients: *serving
  /api/healthchecks/node: *serving
  /api/aliveness-test/{vhost}:
    get: {summary: Fails unless the node serves and the caller may enter the vhost, responses: *check}
components:
  responses:
    Check:
      description: The outcome of the check
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [ok, failed]}
              reason: &string {type: string}
              alarms: {type: array, items: {type: object, properties: {node: *string, resource: *string}}}
              expired: &listeners {type: array, items: {$ref: "#/components/schemas/Listener"}}
              queues: {type: array, items: {type: object, properties: {name: *string, virtual_host: *string, type: *string, readable_name: *string}}}
              port: &integer {type: integer}
              ports: {type: array, items: *integer}
              protocols: &strings {$ref: "#/components/schemas/Strings"}
              missing: {oneOf: [*integer, *strings]}
  schemas:
    ClusterName: {type: object, required: [name], properties: {name: *string}}
    Listener:
      type: object
      properties:
        node: *string
        protocol: *string
        ip_address: *string
        port: *integer
        certificate_expires_on: {type: string, format: date-time}
    Overview:
      type: object
      required: [product_name, product_version, rabbitmq_version, cluster_name, node, object_totals]
      properties:
        product_name: *string
        product_version: *string
        rabbitmq_version: {type: string, description: The version of RabbitMQ whose behaviour Leveret follows}
        management_version: *string
        cluster_name: *string
        node: *string
        rates_mode: *string
        disable_stats: &boolean {type: boolean}
        default_queue_type: *string
        exchange_types: &types {type: array, items: {type: object, properties: {name: *string, enabled: *boolean}}}
        alarms: {type: array, items: *string, description: Why publishers are blocked}
        listeners: *listeners
        object_totals:
          type: object
          properties: {connections: *integer, channels: *integer, exchanges: *integer, queues: *integer, consumers: *integer}
        queue_totals: {$ref: "#/components/schemas/Lengths"}
        message_stats: {$ref: "#/components/schemas/MessageStats"}
        churn_rates: {$ref: "#/components/schemas/Churn"}
    Node:
      allOf:
        - {$ref: "#/components/schemas/Churn"}
        - {$ref: "#/components/schemas/Traffic"}
        - type: object
          required: [name, running]
          properties:
            name: *string
            type: *string
            running: *boolean
            being_drained: *boolean
            partitions: *strings
            product_version: *string
            os_pid: *string
            processors: *integer
            uptime: {type: integer, description: Milliseconds}
            exchange_types: *types
            mem_used: {type: integer, description: The process's resident bytes}
            mem_used_details: &details {$ref: "#/components/schemas/Details"}
            mem_messages: {type: integer, description: The bytes in use of the memory budget}
            mem_limit: {type: integer, description: The memory budget}
            mem_alarm: *boolean
            disk_free: *integer
            disk_free_details: *details
            disk_total: *integer
            disk_free_limit: *integer
            disk_free_alarm: *boolean
