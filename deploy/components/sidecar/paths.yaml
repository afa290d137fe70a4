# Values for the replacements in kustomization.yaml. This never reaches the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: headway-paths
  annotations: {config.kubernetes.io/local-config: "true"}
data:
  mount: /run/headway
  env: headway-env
