paths:
  /api/amqp:
    get:
      summary: Turn this connection into an AMQP connection
      description: >-
        Send "Connection: Upgrade" and "Upgrade: amqp" over HTTP/1.1, wait for the 101, and then begin
        AMQP 0-9-1 with its protocol header. The AMQP login must be the caller's own.
      responses:
        "101": {description: What follows is AMQP}
