paths:
  /api/policies:
    get: {summary: The policies of every vhost within reach, x-lists: Policy}
  /api/policies/{vhost}:
    get: {summary: The policies of a vhost, x-lists: Policy}
  /api/policies/{vhost}/{policy}: &policy
    get: {summary: A policy, x-shows: Policy}
    put:
      summary: Set a policy, which takes effect at once
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Policy"}
            example: {pattern: "^orders", apply-to: queues, definition: {max-length: 100000}}
    delete:
      summary: Remove a policy and its effects
      responses: &done {"204": {$ref: "#/components/responses/Done"}}
  /api/operator-policies:
    get: {summary: The operator policies of every vhost within reach, x-lists: Policy}
  /api/operator-policies/{vhost}:
    get: {summary: The operator policies of a vhost, x-lists: Policy}
  /api/operator-policies/{vhost}/{policy}: *policy

  /api/parameters:
    get: {summary: Runtime parameters, description: The only component is vhost-limits., x-lists: RuntimeParameter}
  /api/parameters/{component}:
    get: {summary: The runtime parameters of a component, x-lists: RuntimeParameter}
  /api/parameters/{component}/{vhost}:
    get: {summary: The runtime parameters of a component in a vhost, x-lists: RuntimeParameter}
  /api/parameters/{component}/{vhost}/{parameter}:
    get: {summary: A runtime parameter, x-shows: RuntimeParameter}
    put:
      summary: Replace a vhost's limits, as vhost-limits/VHOST/limits
      description: Any other component, such as shovel, is refused.
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RuntimeParameter"}
            example: {value: {max-queues: 100}}
    delete: {summary: Lift a vhost's limits, responses: *done}
  /api/global-parameters:
    get: {summary: Global parameters, x-lists: GlobalParameter}
  /api/global-parameters/{parameter}:
    get: {summary: A global parameter, x-shows: GlobalParameter}
    put:
      summary: Set a global parameter
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/GlobalParameter"}
            example: {value: {team: payments}}
    delete: {summary: Remove a global parameter, responses: *done}
components:
  schemas:
    Policy:
      type: object
      required: [pattern, definition]
      properties:
        vhost: &string {type: string}
        name: *string
        pattern: *string
        apply-to: {type: string, enum: [all, exchanges, queues, classic_queues, quorum_queues], default: all}
        priority: {type: integer, default: 0}
        definition: {$ref: "#/components/schemas/Table"}
    RuntimeParameter:
      type: object
      required: [value]
      properties: {vhost: *string, component: *string, name: *string, value: {$ref: "#/components/schemas/Limits"}}
    GlobalParameter:
      type: object
      required: [value]
      properties: {name: *string, value: {nullable: true}}
