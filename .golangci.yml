version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Each layer may import only the listed packages of this module. Tests may
    # reach further, for servers and fixtures.
    depguard:
      rules:
        storage:
          files: ["**/encoder/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/encoder/internal/sealed
          deny: &ours
            - pkg: github.com/streamenc/streamenc
              desc: breaks the layers in docs/architecture.md
        statestore:
          files: ["**/statestore/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/internal/outfile
          deny: *ours
        encoder:
          files: ["**/encoder/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/encoder/internal
            - github.com/streamenc/streamenc/internal/expr
          deny: *ours
        expressions:
          files: ["**/internal/expr/*.go", "**/internal/cell/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/internal/cell
            - github.com/streamenc/streamenc/internal/suggest
          deny: *ours
        encoder-is-pure:
          files: ["**/encoder/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: the encoder does no I/O}
            - {pkg: net, desc: the encoder does no I/O}
            - {pkg: github.com/twmb, desc: the encoder knows no Kafka or Avro}
            - {pkg: github.com/redis, desc: the encoder knows no Redis}
        codec:
          files: ["**/codec/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
          deny: *ours
        config:
          files: ["**/config/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
          deny: *ours
        file-formats-stand-apart:
          files: ["**/codec/table/internal/**", "**/codec/internal/**", "**/codec/avro/**", "**/codec/json/**", "**/codec/protobuf/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/streamenc/streamenc/codec/table/internal/avrofile, desc: only codec/table knows each format}
            - {pkg: github.com/streamenc/streamenc/codec/table/internal/csv, desc: only codec/table knows each format}
            - {pkg: github.com/streamenc/streamenc/codec/table/internal/jsonl, desc: only codec/table knows each format}
            - {pkg: github.com/streamenc/streamenc/codec/table/internal/parquetfile, desc: only codec/table knows each format}
        step:
          files: ["**/pipeline/journal/*.go", "**/pipeline/merge/*.go", "**/pipeline/seed/*.go", "**/pipeline/step/*.go", "**/pipeline/internal/advice/*.go", "**/pipeline/internal/stored/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/internal/advice
            - github.com/streamenc/streamenc/pipeline/internal/stored
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
          deny: *ours
        step-is-pure:
          files: ["**/pipeline/journal/*.go", "**/pipeline/merge/*.go", "**/pipeline/step/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: a step does no I/O}
            - {pkg: net, desc: a step does no I/O}
            - {pkg: github.com/redis, desc: a step knows no Redis}
        clients:
          files: ["**/pipeline/connect/*.go", "**/pipeline/kafka/*.go", "**/pipeline/schemas/*.go", "**/pipeline/internal/layout/*.go", "**/pipeline/internal/retry/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/connect
            - github.com/streamenc/streamenc/pipeline/internal/retry
            - github.com/streamenc/streamenc/pipeline/kafka
          deny: *ours
        backup:
          files: ["**/pipeline/internal/backup/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/internal/layout
            - github.com/streamenc/streamenc/pipeline/internal/retry
            - github.com/streamenc/streamenc/pipeline/internal/stored
          deny: *ours
        erasures:
          files: ["**/pipeline/internal/erasures/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/internal/layout
            - github.com/streamenc/streamenc/pipeline/internal/stored
            - github.com/streamenc/streamenc/pipeline/kafka
          deny: *ours
        replica:
          files: ["**/pipeline/internal/replica/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/internal/backup
            - github.com/streamenc/streamenc/pipeline/internal/layout
            - github.com/streamenc/streamenc/pipeline/kafka
          deny: *ours
        servers-and-session:
          files: ["**/pipeline/internal/servers/*.go", "**/pipeline/internal/session/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/connect
            - github.com/streamenc/streamenc/pipeline/internal/backup
            - github.com/streamenc/streamenc/pipeline/internal/erasures
            - github.com/streamenc/streamenc/pipeline/internal/layout
            - github.com/streamenc/streamenc/pipeline/internal/replica
            - github.com/streamenc/streamenc/pipeline/internal/retry
            - github.com/streamenc/streamenc/pipeline/kafka
            - github.com/streamenc/streamenc/pipeline/schemas
          deny: *ours
        metrics:
          files: ["**/pipeline/internal/metrics/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/internal/session
          deny: *ours
        serve:
          files: ["**/pipeline/internal/serve/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/internal/metrics
            - github.com/streamenc/streamenc/pipeline/internal/replica
            - github.com/streamenc/streamenc/pipeline/journal
          deny: *ours
        live:
          files: ["**/pipeline/live/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/internal
            - github.com/streamenc/streamenc/pipeline/kafka
          deny: *ours
        kafka-commands:
          files: ["**/pipeline/erase/*.go", "**/pipeline/feed/*.go", "**/pipeline/history/*.go", "**/pipeline/inspect/*.go", "**/pipeline/redrive/*.go", "**/pipeline/reshard/*.go", "**/pipeline/internal/resharding/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/journal
            - github.com/streamenc/streamenc/pipeline/merge
            - github.com/streamenc/streamenc/pipeline/seed
            - github.com/streamenc/streamenc/pipeline/step
            - github.com/streamenc/streamenc/pipeline/connect
            - github.com/streamenc/streamenc/pipeline/history
            - github.com/streamenc/streamenc/pipeline/internal/advice
            - github.com/streamenc/streamenc/pipeline/internal/copymark
            - github.com/streamenc/streamenc/pipeline/internal/erasures
            - github.com/streamenc/streamenc/pipeline/internal/finallabel
            - github.com/streamenc/streamenc/pipeline/internal/stored
            - github.com/streamenc/streamenc/pipeline/internal/backup
            - github.com/streamenc/streamenc/pipeline/internal/layout
            - github.com/streamenc/streamenc/pipeline/internal/replica
            - github.com/streamenc/streamenc/pipeline/internal/resharding
            - github.com/streamenc/streamenc/pipeline/internal/retry
            - github.com/streamenc/streamenc/pipeline/internal/serve
            - github.com/streamenc/streamenc/pipeline/internal/servers
            - github.com/streamenc/streamenc/pipeline/kafka
            - github.com/streamenc/streamenc/pipeline/schemas
          deny: *ours
        file-commands:
          files: ["**/pipeline/batch/*.go", "**/pipeline/report/*.go", "**/pipeline/starter/*.go", "**/pipeline/internal/finallabel/*.go", "**/pipeline/internal/lookalike/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/codec
            - github.com/streamenc/streamenc/config
            - github.com/streamenc/streamenc/encoder
            - github.com/streamenc/streamenc/internal
            - github.com/streamenc/streamenc/statestore
            - github.com/streamenc/streamenc/pipeline/batch
            - github.com/streamenc/streamenc/pipeline/internal/advice
            - github.com/streamenc/streamenc/pipeline/internal/finallabel
            - github.com/streamenc/streamenc/pipeline/internal/lookalike
            - github.com/streamenc/streamenc/pipeline/seed
          deny: *ours
        no-topic-format:
          files:
            - "**/pipeline/**"
            - "!**/deprecated.go"
            - "!**/pipeline/schemas/formats.go"
            # init reads schemas, and not only records.
            - "!**/pipeline/starter/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/streamenc/streamenc/codec/avro, desc: go through codec.Format}
            - {pkg: github.com/streamenc/streamenc/codec/json, desc: go through codec.Format}
            - {pkg: github.com/streamenc/streamenc/codec/protobuf, desc: go through codec.Format}
        e2e:
          files: ["**/e2e/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/streamenc/streamenc/internal
          deny: *ours
    gocritic:
      disabled-checks: [ifElseChain, exitAfterDefer]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
