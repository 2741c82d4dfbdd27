paths:
  /api/search:
    get:
      summary: Find queues, exchanges, binding keys, connections, policies, users and vhosts by name
      description: >-
        A name must hold every word of the query, in either case. Names that begin with the query come first, and the
        shortest of them first. It finds only what the caller would see in a listing.
      parameters:
        - {name: q, in: query, description: "The words to look for. With none, nothing is found.", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      responses:
        "200":
          description: The best hits, and how many there are in all
          content:
            application/json:
              schema:
                type: object
                required: [query, total, hits]
                properties:
                  query: {type: string}
                  total: {type: integer}
                  hits:
                    type: array
                    items:
                      type: object
                      required: [kind, name]
                      properties:
                        kind: {type: string, enum: [queue, exchange, binding, connection, policy, user, vhost]}
                        name: {type: string, description: "Of a binding, its key"}
                        vhost: {type: string}
                        detail: {type: string, description: "A binding's exchange, or the name that a client gave its connection"}
  /api/whoami/permissions:
    get:
      summary: The caller's own permissions
      responses:
        "200":
          description: The patterns for each vhost that the caller may enter
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [vhost, configure, write, read]
                  properties:
                    vhost: {type: string}
                    configure: {type: string}
                    write: {type: string}
                    read: {type: string}
