# The files of this directory are joined into the document at /api/openapi.json.
# Path parameters, x-access and the default error response come from the route
# table. Status codes are quoted, and a request body has an example that works.
# The shorthands x-lists, x-shows, x-stores and x-samples are explained in openapi.go.
openapi: 3.0.3
info:
  title: Leveret HTTP API
  description: >-
    RabbitMQ's management API, with Leveret's additions. Each name in a path is
    percent-encoded, so the default vhost is %2F. The default exchange is
    amq.default. An operation's x-access is the tag that its caller needs.
security:
  - basic: []
  - session: []
paths:
  /api/openapi.json:
    get:
      summary: This document
      responses:
        "200": {description: The document, content: {application/json: {schema: {type: object}}}}
  /api/login:
    post:
      summary: Begin a session, which a cookie then stands for
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [username, password]
              properties:
                username: {type: string}
                password: {type: string, format: password}
            example: {username: guest, password: guest}
      responses:
        "200": {$ref: "#/components/responses/Identity"}
  /api/logout:
    post:
      summary: End the session
      responses:
        "204": {$ref: "#/components/responses/Done"}
  /api/whoami:
    get:
      summary: The caller
      responses:
        "200": {$ref: "#/components/responses/Identity"}
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    session:
      type: apiKey
      in: cookie
      name: leveret_session15672
      description: Set by /api/login. The name ends in the port of the URL, if that has one.
  responses:
    Created: {description: "It has been created, durably if it is durable"}
    Done: {description: "It has been done, durably if it is durable"}
    Error:
      description: >-
        400 for bad input or a contradiction, 401 for a failed login (not_authorized) or a
        missing right (not_authorised), 403 for a request from another site, 404, 405, 413,
        and 503 while the node cannot do it.
      content:
        application/json:
          schema:
            type: object
            required: [error, reason]
            properties:
              error: {type: string}
              reason: {type: string}
              detail: {type: string, description: What a reason that RabbitMQ fixes leaves out}
    Identity:
      description: The user
      content:
        application/json:
          schema:
            type: object
            required: [name, tags]
            properties:
              name: {type: string}
              tags: {$ref: "#/components/schemas/Strings"}
              is_internal_user: {type: boolean}
  schemas:
    Strings: {type: array, items: {type: string}}
    Table:
      description: An AMQP field table
      type: object
      additionalProperties: true
