paths:
  /api/backup:
    get:
      summary: All durable state, as of one moment
      description: >-
        A tar file for `leveret restore`, streamed while the broker runs on. It ends with SHA256SUMS.
        If the broker cannot finish it, the connection is broken off.
      responses:
        "200": {description: The archive, content: {application/x-tar: {schema: {type: string, format: binary}}}}
