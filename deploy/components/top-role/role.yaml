# What "headway top" reads. It shows every user's name and the paths of their
# requests, and no content but that of Leases and ServiceAccounts. To grant it:
#   kubectl create clusterrolebinding headway-top --clusterrole headway-top --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headway-top
rules:
  - nonResourceURLs:
      - /metrics
      - /debug/api_priority_and_fairness/dump_priority_levels
      - /debug/api_priority_and_fairness/dump_requests
    verbs: [get]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [list]
  # To check the name that --client gives.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # To find hot loops. For another resource, top prints a role when it needs one.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [watch]
