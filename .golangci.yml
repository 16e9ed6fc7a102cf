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
        standalone:
          files: ["**/encoder/*.go", "**/statestore/*.go", "!$test"]
          list-mode: lax
          deny: &ours
            - pkg: github.com/streamenc/streamenc
              desc: breaks the layers in docs/architecture.md
        encoder-is-pure:
          files: ["**/encoder/*.go", "!$test"]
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
