paths:
  /health:
    get:
      summary: Whether the node serves clients
      description: It needs no login and does no work. Blocked publishers are reported, and are no failure, but a node that is cut off from its cluster fails.
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
  /metrics/per-object:
    get:
      summary: Metrics for Prometheus, with every queue in place of the sums over queues
      parameters: [{$ref: "#/components/parameters/MetricsVHost"}]
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
  /metrics/detailed:
    get:
      summary: Metrics for Prometheus of every queue, and nothing else
      parameters: [{$ref: "#/components/parameters/MetricsVHost"}]
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
components:
  parameters:
    MetricsVHost: {name: vhost, in: query, description: Only the queues of these vhosts, schema: {$ref: "#/components/schemas/Strings"}}
  responses:
    Metrics: {description: The metrics, content: {text/plain: {schema: {type: string}}}}
    Health:
      description: The outcome of the check
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [ok, failed]}
              reason: {type: string}
              publishers_blocked: {type: string}
