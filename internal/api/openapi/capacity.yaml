paths:
  /api/capacity:
    get:
      summary: Averages and one-second peaks of the node, and of every queue that the caller sees
      parameters: &listing
        - {$ref: "#/components/parameters/CapacityWindow"}
        - name: sort
          in: query
          description: name, drains_in, or a figure such as messages_in.peak, disk.average or depth.now
          schema: {type: string}
        - {$ref: "#/components/parameters/sort_reverse"}
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/use_regex"}
        - {$ref: "#/components/parameters/columns"}
        - {$ref: "#/components/parameters/page_size"}
        - {name: page, in: query, description: "Without it, all queues are one page", schema: {type: integer, minimum: 1}}
      responses:
        "200": {$ref: "#/components/responses/CapacityListing"}
  /api/capacity/{vhost}:
    get:
      summary: Averages and one-second peaks of the node, a vhost and its queues
      parameters: *listing
      responses:
        "200": {$ref: "#/components/responses/CapacityListing"}
  /api/capacity/{vhost}/{queue}:
    get:
      summary: Averages and one-second peaks of a queue
      parameters: [{$ref: "#/components/parameters/CapacityWindow"}]
      responses:
        "200":
          description: The queue's figures
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/CapacityWindow"}, {$ref: "#/components/schemas/Capacity"}]
components:
  parameters:
    CapacityWindow: {name: window, in: query, schema: {type: string, enum: [minute, hour, day, week], default: hour}}
  responses:
    CapacityListing:
      description: A page of queues
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/CapacityWindow"}, {$ref: "#/components/schemas/Page"}]
            type: object
            required: [items]
            properties:
              node: {$ref: "#/components/schemas/NodeCapacity"}
              total:
                description: The vhost's queues together, whatever the filter, if the path names one
                allOf: [{$ref: "#/components/schemas/Capacity"}]
              items: {type: array, items: {$ref: "#/components/schemas/Capacity"}}
  schemas:
    CapacityWindow:
      type: object
      required: [window, since]
      properties:
        window: {type: string}
        since: {type: string, format: date-time, description: "When the window begins, or history does if that is later"}
    CapacityUsage:
      description: Messages and network bytes are per second
      type: object
      required: [now, average, peak, peak_at]
      properties:
        now: {type: number}
        average: {type: number}
        peak: {type: integer}
        peak_at: {type: string, format: date-time, nullable: true, description: Null if the peak is 0}
    Capacity:
      type: object
      required: [messages_in, messages_out, bytes_in, bytes_out, depth, memory, disk, drains_in]
      properties:
        vhost: {type: string}
        name: {type: string}
        messages_in: {$ref: "#/components/schemas/CapacityUsage"}
        messages_out: {$ref: "#/components/schemas/CapacityUsage"}
        bytes_in: {$ref: "#/components/schemas/CapacityUsage"}
        bytes_out: {$ref: "#/components/schemas/CapacityUsage"}
        depth: {$ref: "#/components/schemas/CapacityUsage"}
        memory: {$ref: "#/components/schemas/CapacityUsage"}
        disk: {$ref: "#/components/schemas/CapacityUsage"}
        drains_in:
          type: number
          nullable: true
          description: Seconds until the backlog is gone at the present rate; 0 if there is none, and null if it is not shrinking
    NodeCapacity:
      description: Only for a caller who may monitor
      allOf: [{$ref: "#/components/schemas/Capacity"}]
      type: object
      required: [memory_budget, disk_free, disk_total, disk_free_limit, disk_full_in]
      properties:
        memory_budget: {type: integer}
        disk_free: {type: integer}
        disk_total: {type: integer}
        disk_free_limit: {type: integer}
        disk_full_in:
          type: number
          nullable: true
          description: Seconds until publishers are blocked, if messages pile up as in the last minute; null if they do not
