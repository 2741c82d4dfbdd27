# What listings and statistics have in common.
components:
  parameters:
    page: {name: page, in: query, description: "From 1. With it, the answer is a page and not an array.", schema: {type: integer, minimum: 1}}
    page_size: {name: page_size, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 100}}
    name: {name: name, in: query, description: "Part of the name, in any case", schema: {type: string}}
    use_regex: {name: use_regex, in: query, description: Takes name as a regular expression, schema: {type: boolean}}
    sort: {name: sort, in: query, description: "A field, such as message_stats.publish_details.rate", schema: {type: string}}
    sort_reverse: {name: sort_reverse, in: query, schema: {type: boolean}}
    columns: {name: columns, in: query, description: "The only fields to show, with commas between and dots within", schema: {type: string}}
    disable_stats: {name: disable_stats, in: query, description: Leaves out counts and rates, schema: {type: boolean}}
    enable_queue_totals: {name: enable_queue_totals, in: query, description: Keeps queues' lengths despite disable_stats, schema: {type: boolean}}
    lengths_age: {name: lengths_age, in: query, description: Seconds of samples of queues' lengths, schema: &seconds {type: integer, minimum: 1}}
    lengths_incr: {name: lengths_incr, in: query, description: Seconds between them, schema: *seconds}
    msg_rates_age: {name: msg_rates_age, in: query, description: Seconds of samples of message_stats, schema: *seconds}
    msg_rates_incr: {name: msg_rates_incr, in: query, description: Seconds between them, schema: *seconds}
    data_rates_age: {name: data_rates_age, in: query, description: Seconds of samples of recv_oct and send_oct, schema: *seconds}
    data_rates_incr: {name: data_rates_incr, in: query, description: Seconds between them, schema: *seconds}
    node_stats_age: {name: node_stats_age, in: query, description: "Seconds of samples of memory, disk and churn", schema: *seconds}
    node_stats_incr: {name: node_stats_incr, in: query, description: Seconds between them, schema: *seconds}
  schemas:
    Page:
      type: object
      required: [page, page_size, page_count, item_count, filtered_count, total_count]
      properties:
        page: &integer {type: integer}
        page_size: *integer
        page_count: *integer
        item_count: *integer
        filtered_count: *integer
        total_count: *integer
    Details:
      type: object
      required: [rate]
      properties:
        rate: {type: number, description: Change per second over the last five seconds or so}
        avg: {type: number, description: The mean of the samples}
        avg_rate: {type: number, description: Change per second from the oldest sample to the newest}
        samples:
          description: Newest first. Counts are running totals.
          type: array
          items:
            type: object
            properties:
              sample: *integer
              timestamp: {type: integer, description: Unix milliseconds}
    Lengths:
      type: object
      properties:
        messages: {type: integer, description: Ready and unacknowledged together}
        messages_details: &details {$ref: "#/components/schemas/Details"}
        messages_ready: *integer
        messages_ready_details: *details
        messages_unacknowledged: *integer
        messages_unacknowledged_details: *details
        messages_delayed: {type: integer, description: Waiting for a retry or a delay. They are not among messages.}
        messages_lost: {type: integer, description: In the lost-and-found. A queue does not have this.}
    Traffic:
      type: object
      properties:
        recv_oct: *integer
        recv_oct_details: *details
        send_oct: *integer
        send_oct_details: *details
    Churn:
      type: object
      properties:
        connection_created: *integer
        connection_created_details: *details
        connection_closed: *integer
        connection_closed_details: *details
        channel_created: *integer
        channel_created_details: *details
        channel_closed: *integer
        channel_closed_details: *details
        queue_declared: *integer
        queue_declared_details: *details
        queue_created: *integer
        queue_created_details: *details
        queue_deleted: *integer
        queue_deleted_details: *details
    MessageStats:
      description: Counts since the node started. Each kind of object has those that apply to it.
      type: object
      properties:
        publish: *integer
        publish_details: *details
        publish_in: *integer
        publish_in_details: *details
        publish_out: *integer
        publish_out_details: *details
        confirm: *integer
        confirm_details: *details
        deliver_get: *integer
        deliver_get_details: *details
        deliver: *integer
        deliver_details: *details
        deliver_no_ack: *integer
        deliver_no_ack_details: *details
        get: *integer
        get_details: *details
        get_no_ack: *integer
        get_no_ack_details: *details
        get_empty: *integer
        get_empty_details: *details
        ack: *integer
        ack_details: *details
        redeliver: *integer
        redeliver_details: *details
        drop_unroutable: *integer
        drop_unroutable_details: *details
        return_unroutable: *integer
        return_unroutable_details: *details
        dead_letter: {type: integer, description: "Expired, rejected, or over a limit"}
        dead_letter_details: *details
        duplicate: {type: integer, description: Not stored because of x-dedup-window}
        refused: {type: integer, description: Turned away by a full queue}
