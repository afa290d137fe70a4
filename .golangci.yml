version: "2"

run:
  build-tags: [browser]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - gocheckcompilerdirectives
    - gochecknoinits
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Close, Flush, Remove and the print functions need no check.
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
