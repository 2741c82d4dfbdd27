paths:
  /health:
    get:
      summary: Whether the node serves clients
      description: It needs no login and does no work. Blocked publishers are reported, and are no failure.
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200": {description: The metrics, content: {text/plain: {schema: {type: string}}}}
components:
  responses:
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
