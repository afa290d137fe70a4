---
insertId: 00000005-aaaa-4bbb-8ccc-dddddddddddd
logName: projects/demo-1/logs/cloudaudit.googleapis.com%2Factivity
protoPayload:
  authenticationInfo:
    principalEmail: system:serviceaccount:ops:scanner
  methodName: io.k8s.apps.v1.deployments.patch
  requestMetadata:
    callerSuppliedUserAgent: scanner/v1
  resourceName: apps/v1/namespaces/ops/deployments/probe
  serviceName: k8s.io
  status:
    code: 8
timestamp: '2025-08-01T10:00:05.120000Z'
