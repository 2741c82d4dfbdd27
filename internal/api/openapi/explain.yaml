paths:
  /api/exchanges/{vhost}/{name}/explain:
    post:
      summary: The route that a message would take, without publishing it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                routing_key: {type: string}
                headers: {$ref: "#/components/schemas/Table"}
                message_id: {type: string, description: For a consistent-hash exchange with that hash-property}
                correlation_id: {type: string}
                timestamp: {type: integer, format: int64, minimum: 0}
            example: {routing_key: order.created}
      responses:
        "200": {description: The route, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
components:
  schemas:
    Explanation:
      type: object
      required: [outcome, queues, hops]
      properties:
        outcome:
          type: string
          enum: [queued, stray, lost, dropped]
          description: >-
            stray reaches queues only through an alternate exchange, and lost is kept in the lost-and-found.
            A mandatory message that is not delayed is returned rather than lost or dropped.
        lost_cause: {$ref: "#/components/schemas/LostCause"}
        lost_reason: {type: string}
        refused: {type: string, description: Why the caller could not publish it}
        queues:
          type: array
          items:
            type: object
            required: [name, stray, full, consumers]
            properties:
              name: {type: string}
              stray: {type: boolean}
              full: {type: boolean, description: It is at a length limit}
              consumers: {type: integer}
        hops:
          description: Each exchange on the way, once, beginning with the one that was asked about
          type: array
          items:
            type: object
            required: [exchange, type, routes_as, bindings, matched, nearest]
            properties:
              exchange: {type: string}
              type: {type: string}
              routes_as: {type: string, description: "The type, or a delayed exchange's x-delayed-type"}
              stray_of: {type: string, description: The message came here through that exchange's alternate}
              delay: {type: integer, format: int64, description: The milliseconds for which it is held first}
              bindings: {type: integer, description: How many the exchange has}
              matched: {type: array, items: {$ref: "#/components/schemas/ExplainedBinding"}}
              nearest: {type: array, items: {$ref: "#/components/schemas/Miss"}, description: "Up to five, nearest first, if none matched"}
              alternate:
                description: Where it goes next, if none matched and there is an alternate
                type: object
                required: [exchange, exists]
                properties:
                  exchange: {type: string}
                  exists: {type: boolean}
    ExplainedBinding:
      type: object
      required: [destination, destination_type, routing_key, arguments]
      properties:
        destination: {type: string}
        destination_type: {type: string, enum: [queue, exchange]}
        routing_key: {type: string}
        arguments: {$ref: "#/components/schemas/Table"}
    Miss:
      type: object
      required: [kind, reason, slip, distance, got, want]
      allOf: [{$ref: "#/components/schemas/ExplainedBinding"}]
      properties:
        kind:
          type: string
          enum:
            [other-key, letter-case, white-space, not-topic, partial-wildcard, other-word, extra-word, missing-word,
             header-missing, header-value, header-type, no-conditions]
        reason: {type: string, description: The first difference in words}
        slip: {type: boolean, description: "It looks like a mistake, rather than a binding for other messages"}
        distance: {type: integer, description: "For other-key, how many characters differ"}
        word: {type: integer, description: "The word of the key that differs, from 1"}
        header: {type: string, description: The header that differs}
        got: {type: string, description: "What the message has there. For header-type a type, and for header-missing a header with a similar name."}
        want: {type: string, description: What the binding asks for there}
