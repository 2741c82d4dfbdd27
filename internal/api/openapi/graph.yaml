paths:
  /api/graph/{vhost}:
    get:
      summary: Exchanges, queues and the routes between them, in a number that can be drawn
      description: >-
        With no exchange or queue named, it is the whole vhost if that is within the limit, and otherwise the
        neighbourhood of the exchange that has the most routes. A neighbourhood is what leads to the named objects and
        what they lead to, nearest first, and in a vhost beyond the limit at most eight on each side of a node.
        The default exchange's own bindings are left out, and so are built-in
        exchanges that nothing uses.
      parameters:
        - {name: exchange, in: query, schema: {type: array, items: {type: string}}}
        - {name: queue, in: query, schema: {type: array, items: {type: string}}}
        - {name: limit, in: query, description: The most nodes, schema: {type: integer, minimum: 1, maximum: 500, default: 40}}
      responses:
        "200":
          description: The graph
          content:
            application/json:
              schema:
                type: object
                required: [total, focus, nodes, edges]
                properties:
                  total: {type: integer, description: How many nodes the whole vhost has}
                  focus:
                    description: The objects whose neighbourhood this is, or none for the whole vhost
                    type: array
                    items: {$ref: "#/components/schemas/GraphVertex"}
                  nodes: {type: array, items: {$ref: "#/components/schemas/GraphNode"}}
                  edges: {type: array, items: {$ref: "#/components/schemas/GraphEdge"}}
components:
  schemas:
    GraphVertex:
      type: object
      required: [kind, name]
      properties:
        kind: {type: string, enum: [exchange, queue]}
        name: {type: string}
    GraphNode:
      type: object
      required: [kind, name, messages, consumers, hidden]
      properties:
        kind: {type: string, enum: [exchange, queue]}
        name: {type: string}
        missing: {type: boolean, description: "It is named, by a route or by the request, and does not exist"}
        type: {type: string}
        messages: {type: integer}
        consumers: {type: integer}
        hidden: {type: integer, description: How many of its edges lead to or from nodes that are left out}
    GraphEdge:
      type: object
      required: [kind, from, to, keys]
      properties:
        kind: {type: string, enum: [binding, alternate, dead-letter]}
        from: {$ref: "#/components/schemas/GraphVertex"}
        to: {$ref: "#/components/schemas/GraphVertex"}
        keys: {type: array, items: {type: string}, description: "The first five keys of the bindings, or the dead-letter routing key"}
        bindings: {type: integer, description: How many bindings the edge stands for}
