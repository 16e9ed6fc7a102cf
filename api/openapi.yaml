openapi: 3.1.0
info:
  title: streamenc
  version: "1"
  description: What `streamenc run` serves on `http.listen`. docs/http.md explains it.
servers:
  - url: http://127.0.0.1:9464
  - {url: "https://127.0.0.1:9464", description: "With `http.tls`."}
paths:
  /v1/encode:
    post:
      operationId: encode
      summary: The features that an event would get if it came next
      description: Changes nothing. A body holds at most 1 MiB and 100,000 values.
      security: [{bearer: []}, {certificate: []}, {bearer: [], certificate: []}, {}]
      parameters:
        - name: at
          in: query
          description: >-
            The time to answer for: `now`, `event` for each event's own time field, or an RFC 3339 time.
            Left out: just after the pipeline's clock.
          schema: {type: string}
          example: now
        - name: redirected
          in: query
          description: A redirect adds it. Such a request is not redirected again.
          schema: {type: boolean}
        - name: partition
          in: query
          description: With shards, the partition of the input that the events go to. Not needed with `kafka.partitioner`.
          schema: {type: integer, minimum: 0}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Event"
                - {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Event"}}
            example: {merchant: m17, card: c42}
      responses:
        "200":
          description: An answer for an event, or an array of them, in order, for an array.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Answer"
                  - {type: array, items: {$ref: "#/components/schemas/Answer"}}
        "307":
          description: "`elsewhere`: another instance runs the shard. Only with `http.advertise`."
          headers:
            Location: {required: true, description: Where to send the same request., schema: {type: string}}
          content: &refusal
            application/json:
              schema: {$ref: "#/components/schemas/Refusal"}
        "400":
          description: "`bad_request`: not JSON events, or a parameter cannot be read. `bad_field`: a field is absent or not a single value."
          content: *refusal
        "401":
          description: "`unauthorized`: the token is absent or wrong."
          headers:
            WWW-Authenticate: {required: true, schema: {type: string, const: Bearer}}
          content: *refusal
        "403":
          description: >-
            `no_token`: the server is not on loopback, and has neither `http.token` nor `http.tls.client_ca_file`.
            `no_certificate`: it has the latter, and the client gave no certificate.
          content: *refusal
        "409":
          description: "`ambiguous_shard`: several shards may have the event's totals. Give `partition`."
          content: *refusal
        "413":
          description: "`too_large`: the body or the batch is over its limit."
          content: *refusal
        "422":
          description: "`too_far`: more than `http.max_due` observations fall due by the time in `at`."
          content: *refusal
        "503":
          description: >-
            `not_owner`: this instance neither runs nor follows the shard, or is still loading it.
            `lagging`: its state is further behind than `standby.max_lag`.
            `unknown_shard`: the event may be of a shard that runs elsewhere.
          headers:
            Retry-After: {required: true, description: Seconds., schema: {type: integer}}
          content: *refusal
  /healthz:
    get:
      operationId: health
      summary: The process is alive
      responses:
        "200":
          description: Always.
          content: &text
            text/plain:
              schema: {type: string}
  /readyz:
    get:
      operationId: readiness
      summary: The instance is doing its job
      responses:
        "200": {description: "`running`, `standby` or `promoting`.", content: *text}
        "503": {description: "`joining`, `catching up`, `recovering`, `stopping`, or `unfit:` and the cause.", content: *text}
  /ownerz:
    get:
      operationId: ownership
      summary: The instance runs a shard
      responses:
        "200": {description: It runs a shard or more., content: *text}
        "503": {description: It runs none., content: *text}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: Prometheus's text format., content: *text}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "`http.token`. Needed if it is set."}
    certificate: {type: mutualTLS, description: "From an authority in `http.tls.client_ca_file`. Needed if that is set."}
  schemas:
    Event:
      type: object
      description: Has each field that features look their category up by, or that an `expr` reads, nested or under its dotted name. Others are ignored.
      additionalProperties: true
    Answer:
      type: object
      required: [features, as_of, lag_seconds]
      additionalProperties: false
      properties:
        features:
          type: object
          description: Each output column's value, by name. It is null only for a feature that can be.
          additionalProperties: {type: [number, "null"]}
        as_of:
          type: [string, "null"]
          format: date-time
          description: The time that was used. With no `at`, it is null before the pipeline's first event.
        late:
          type: boolean
          description: Only with `at`. True if that time was before the pipeline's clock, which was used instead.
        lag_seconds:
          type: number
          minimum: 0
          description: The time since the instance last found itself at the end of the shard's journal.
    Refusal:
      type: object
      required: [code, error]
      additionalProperties: false
      properties:
        code:
          type: string
          enum: [bad_request, bad_field, unauthorized, no_token, no_certificate, ambiguous_shard, too_large, too_far, elsewhere, not_owner, lagging, unknown_shard]
        error: {type: string, description: "The cause and the cure, for people."}
