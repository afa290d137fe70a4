version: "2"

run:
  build-tags: [browser, dist]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - gocheckcompilerdirectives
    - gochecknoinits
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
  settings:
    # Imports point one way: the command, the adapters, the dialects, the root, the engine, the leaves.
    # Go itself keeps cmd/headway/internal to the command.
    depguard:
      rules:
        state-machines:
          files: ["${config-path}/internal/{admit,limit,meter,retry}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/time
            - github.com/headway/headway/internal/retry$
          deny:
            - {pkg: sync, desc: the engine owns the one lock}
            - {pkg: os, desc: a state machine does no I/O}
            - {pkg: log, desc: a state machine does no I/O}
        observers:
          files: ["${config-path}/internal/observe/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/headway/headway/internal/admit$
            - github.com/headway/headway/internal/english$
            - github.com/headway/headway/internal/limit$
            - github.com/headway/headway/internal/observe
        leaves:
          files: ["${config-path}/internal/{policy,filewatch,english,kubeerror,kubepath}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-logr/logr
            - go.yaml.in/yaml/v3
            - golang.org/x/text
            - github.com/headway/headway/internal/english$
            - github.com/headway/headway/internal/filewatch$
        engine:
          files: ["${config-path}/internal/engine/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-logr/logr
            - github.com/headway/headway/internal/admit$
            - github.com/headway/headway/internal/english$
            - github.com/headway/headway/internal/limit$
            - github.com/headway/headway/internal/meter$
            - github.com/headway/headway/internal/observe
            - github.com/headway/headway/internal/policy$
            - github.com/headway/headway/internal/retry$
          deny:
            - {pkg: net/http, desc: the engine knows no protocol}
            - {pkg: reflect, desc: the engine knows no protocol}
        root:
          files: ["${config-path}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-logr/logr
            - github.com/headway/headway/internal/admit$
            - github.com/headway/headway/internal/engine$
            - github.com/headway/headway/internal/english$
            - github.com/headway/headway/internal/kubeerror$
            - github.com/headway/headway/internal/meter$
            - github.com/headway/headway/internal/observe
            - github.com/headway/headway/internal/policy$
          deny:
            - {pkg: net/http, desc: the root is only the API}
        dialects:
          files: ["${config-path}/dialect/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - google.golang.org/protobuf/encoding/protowire
            - github.com/headway/headway$
            - github.com/headway/headway/dialect
            - github.com/headway/headway/internal/kubepath$
            - github.com/headway/headway/internal/retry$
        without-kubernetes:
          files: ["${config-path}/{httpclient,cache,headwayenv,internal/wire}/**", "!$test"]
          deny:
            - {pkg: k8s.io, desc: a program that uses only a cloud SDK links no Kubernetes}
            - {pkg: github.com/headway/headway/kube, desc: a program that uses only a cloud SDK links no Kubernetes}
            - {pkg: github.com/headway/headway/internal/objectstate, desc: a program that uses only a cloud SDK links no Kubernetes}
        kube:
          files: ["${config-path}/{kube,internal/objectstate}/**", "!$test"]
          deny:
            - {pkg: github.com/google/pprof, desc: a program that imports only kube doesn't link it}
            - {pkg: github.com/prometheus, desc: a program that imports only kube doesn't link it}
            - {pkg: github.com/headway/headway/metrics, desc: it is above the adapters}
        published-modules:
          files: ["${config-path}/{azure,awssdk,ctrlheadway,nodeguard,quota}/**", "!$test"]
          deny:
            - {pkg: github.com/headway/headway/internal, desc: users may pair this module with a newer root}
        product:
          files: [$all, "!$test", "!${config-path}/{e2e,examples,internal/testing}/**"]
          deny:
            - {pkg: github.com/headway/headway/internal/testing, desc: it is for tests only}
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
