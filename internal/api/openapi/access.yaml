paths:
  /api/vhosts:
    get: {summary: The vhosts within reach, x-lists: VHost, x-samples: [lengths, msg_rates, data_rates]}
  /api/vhosts/{vhost}:
    get: {summary: A vhost, x-shows: VHost, x-samples: [lengths, msg_rates, data_rates]}
    put:
      summary: Create a vhost or replace its description
      description: Whoever creates it gets every permission in it.
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/VHostSettings"}
            example: {description: The shop, default_queue_type: classic}
    delete:
      summary: Delete a vhost with all that it holds, and close its connections
      description: One that is protected is 412.
      responses: &done {"204": {$ref: "#/components/responses/Done"}}
  /api/vhosts/{vhost}/deletion/protection:
    post: {summary: Protect a vhost from deletion, responses: *done}
    delete: {summary: Lift that protection, responses: *done}

  /api/users:
    get: {summary: The users, x-lists: User}
  /api/users/without-permissions:
    get: {summary: The users who may enter no vhost, x-lists: User}
  /api/users/bulk-delete:
    post:
      summary: Delete those of some users that exist
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [users], properties: {users: &strings {$ref: "#/components/schemas/Strings"}}}
            example: {users: [alice, bob]}
      responses: *done
  /api/users/{user}:
    get: {summary: A user, x-shows: User}
    put:
      summary: Create a user or change one
      description: >-
        With neither password nor password_hash, the user has no password afterwards. To keep
        it, send back its hash. Tags and limits that are left out stay as they are.
      x-stores: true
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                password: {type: string, format: password, description: It is stored with Argon2id.}
                password_hash: &string {type: string}
                hashing_algorithm: {type: string, description: That of password_hash, default: rabbit_password_hashing_sha256}
                tags: &tags {oneOf: [*strings, {type: string, description: With commas between}]}
                limits: &limits {$ref: "#/components/schemas/Limits"}
            example: {password: correct horse, tags: [management]}
    delete: {summary: Delete a user and close their connections, responses: *done}

  /api/permissions:
    get: {summary: All permissions, x-lists: Permission}
  /api/vhosts/{vhost}/permissions:
    get: {summary: The permissions in a vhost, x-lists: Permission}
  /api/users/{user}/permissions:
    get: {summary: The permissions of a user, x-lists: Permission}
  /api/permissions/{vhost}/{user}:
    get: {summary: A user's permission in a vhost, x-shows: Permission}
    put:
      summary: Set a permission, for open connections too
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Permission"}
            example: {configure: "^orders", write: ".*", read: ".*"}
    delete: {summary: Shut a user out of a vhost and close their connections to it, responses: *done}
  /api/topic-permissions:
    get: {summary: All topic permissions, x-lists: TopicPermission}
  /api/vhosts/{vhost}/topic-permissions:
    get: {summary: The topic permissions in a vhost, x-lists: TopicPermission}
  /api/users/{user}/topic-permissions:
    get: {summary: The topic permissions of a user, x-lists: TopicPermission}
  /api/topic-permissions/{vhost}/{user}:
    get:
      summary: A user's topic permissions in a vhost
      responses:
        "200":
          description: One for each exchange
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/TopicPermission"}}}}
    put:
      summary: Set the topic permission for one exchange
      x-stores: true
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TopicPermission"}
            example: {exchange: amq.topic, write: "^{username}\\.", read: ".*"}
    delete: {summary: Remove a user's topic permissions in a vhost, responses: *done}
  /api/topic-permissions/{vhost}/{user}/{exchange}:
    delete: {summary: Remove the topic permission for one exchange, responses: *done}

  /api/vhost-limits:
    get: {summary: The limits of the vhosts that have any, x-lists: LimitsOf}
  /api/vhost-limits/{vhost}:
    get: {summary: The limits of a vhost, x-lists: LimitsOf}
  /api/vhost-limits/{vhost}/{limit}:
    put: &limit
      summary: Set max-connections or max-queues
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [value], properties: {value: &integer {type: integer}}}
            example: {value: 100}
      responses: *done
    delete: &lift {summary: Lift a limit, responses: *done}
  /api/user-limits:
    get: {summary: The limits of the users who have any, x-lists: LimitsOf}
  /api/user-limits/{user}:
    get: {summary: The limits of a user, x-lists: LimitsOf}
  /api/user-limits/{user}/{limit}:
    put: {<<: *limit, summary: Set max-connections or max-channels}
    delete: *lift
components:
  schemas:
    VHostSettings:
      type: object
      properties:
        description: *string
        tags: *tags
        default_queue_type: {type: string, enum: [classic, quorum], description: 'If it is left out, that of the settings.'}
        protected_from_deletion: {type: boolean}
    VHost:
      allOf:
        - {$ref: "#/components/schemas/VHostSettings"}
        - {$ref: "#/components/schemas/Lengths"}
        - {$ref: "#/components/schemas/Traffic"}
        - type: object
          required: [name]
          properties:
            name: *string
            metadata: {$ref: "#/components/schemas/VHostSettings"}
            tracing: {type: boolean, enum: [false]}
            inherits_queue_type: {type: boolean, description: Its default_queue_type is that of the broker's settings.}
            cluster_state: {type: object, additionalProperties: *string}
            queues: *integer
            message_stats: {$ref: "#/components/schemas/MessageStats"}
    User:
      type: object
      required: [name, password_hash, hashing_algorithm, tags, limits]
      properties: {name: *string, password_hash: *string, hashing_algorithm: *string, tags: *strings, limits: *limits}
    Permission:
      description: Each right is a regular expression of names. An empty one allows nothing.
      type: object
      required: [configure, write, read]
      properties: {user: *string, vhost: *string, configure: *string, write: *string, read: *string}
    TopicPermission:
      description: Each right is a regular expression of routing keys.
      type: object
      required: [exchange, write, read]
      properties: {user: *string, vhost: *string, exchange: *string, write: *string, read: *string}
    Limits: {type: object, additionalProperties: *integer, description: A negative one is no limit.}
    LimitsOf:
      type: object
      required: [value]
      properties: {user: *string, vhost: *string, value: *limits}
