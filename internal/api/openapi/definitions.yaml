paths:
  /api/definitions:
    get:
      summary: The definitions of the whole broker, in RabbitMQ's format
      parameters: &export
        - {name: download, in: query, description: A file name for browsers to save it under, schema: {type: string}}
      responses: &exported
        "200": {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Definitions"}}}}
    post:
      summary: Import definitions
      description: >-
        The file is checked whole, and one with a mistake changes nothing. It may be in UTF-8, or in UTF-16
        with a byte-order mark.
      parameters: &import
        - {name: dry_run, in: query, description: Only check and report, schema: {type: boolean}}
        - {name: report, in: query, description: Answer with the report even if all is supported, schema: {type: boolean}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Definitions"}
            example: {queues: [{name: imported, vhost: /, durable: true}]}
          multipart/form-data: &form
            schema: {type: object, required: [file], properties: {file: {type: string, format: binary}}}
      responses: &imported
        "200": {description: Something is unsupported or a report was asked for, content: {application/json: {schema: {$ref: "#/components/schemas/ImportReport"}}}}
        "204": {$ref: "#/components/responses/Done"}
  /api/definitions/{vhost}:
    get:
      summary: The limits, policies, exchanges, queues and bindings of one vhost
      parameters: *export
      responses: *exported
    post:
      summary: Import the definitions of one vhost into this one
      parameters: *import
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Definitions"}
            example: {queues: [{name: imported, durable: true}]}
          multipart/form-data: *form
      responses: *imported
components:
  schemas:
    Definitions:
      type: object
      properties:
        rabbit_version: {type: string}
        rabbitmq_version: {type: string}
        product_name: {type: string}
        product_version: {type: string}
        rabbitmq_definition_format: {type: string, enum: [cluster, single_virtual_host]}
        original_vhost_name: {type: string}
        not_portable: {type: array, description: What would not work in RabbitMQ, items: {$ref: "#/components/schemas/DefinitionsNote"}}
        users: &entries {type: array, items: {type: object}}
        vhosts: *entries
        permissions: *entries
        topic_permissions: *entries
        global_parameters: *entries
        parameters: *entries
        policies: *entries
        exchanges: *entries
        queues: *entries
        bindings: *entries
    ImportReport:
      type: object
      required: [dry_run, loaded, unsupported]
      properties:
        dry_run: {type: boolean}
        loaded: {type: object, description: Entries in force by section, additionalProperties: {type: integer}}
        unsupported: {type: array, items: {$ref: "#/components/schemas/DefinitionsNote"}}
    DefinitionsNote:
      type: object
      required: [kind, name, reason]
      properties:
        kind: {type: string}
        vhost: {type: string}
        name: {type: string}
        skipped: {type: boolean, description: None of the entry was loaded}
        reason: {type: string}
