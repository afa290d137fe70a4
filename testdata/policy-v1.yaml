# Every key of version 1. Stored files must open in every later release, so this
# file is frozen: a new key gets a new file.
version: 1
maxQueue: 5000
maxPause: 2m
maxLimit: 200
delayTarget: 80ms
configQPS: total
rules:
  - name: pod status
    match:
      verbs: [update, patch]
      groups: [""]
      resources: [pods]
      subresources: [status]
      namespaces: [batch, "*"]
    class: background
    attempts: 4
    backoff:
      initial: 1.5s
      max: 1m30s
    retryFor: 20s
    maxWait: 45s
    maxInFlight: 8
    rate: 12.5
    burst: 25
  - match:
      groups:
        - apps
    class: critical
  - class: normal
