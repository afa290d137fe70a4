# Adds "headway proxy" to each Deployment with the label headway=sidecar, and points
# its first container at the proxy. Needs Kubernetes 1.29 or later.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [paths.yaml]
configMapGenerator:
  - name: headway-policy
    files: [policy.yaml]
    # The proxy reloads its policy, so a change needn't restart the operator.
    options: {disableNameSuffixHash: true}
  # The proxy serves the pod's own cluster. An operator that sets KUBECONFIG itself
  # may be for another, so ours comes through envFrom, which its own outranks.
  - name: headway-env
    literals: [KUBECONFIG=/run/headway/kubeconfig]
    options: {disableNameSuffixHash: true}
patches:
  - path: sidecar.yaml
    target: {kind: Deployment, labelSelector: headway=sidecar}
# A patch would have to know the name of the operator's container.
replacements:
  - source: {name: headway-paths, fieldPath: data.env}
    targets:
      - select: {kind: Deployment, labelSelector: headway=sidecar}
        fieldPaths: ["spec.template.spec.containers.0.envFrom.[prefix=HEADWAY_PLACEHOLDER].configMapRef.name"]
        options: {create: true}
  - source: {name: headway-paths, fieldPath: data.mount}
    targets:
      - select: {kind: Deployment, labelSelector: headway=sidecar}
        fieldPaths: ["spec.template.spec.containers.0.volumeMounts.[name=headway-kubeconfig].mountPath"]
        options: {create: true}
# A replacement can add to a list only at its end, and only with a key to find the item
# by. This drops the key, and moves the item to the front, where it ranks lowest.
transformers:
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: headway-env-first}
    target: {kind: Deployment, labelSelector: headway=sidecar}
    patch: |-
      - {op: remove, path: /spec/template/spec/containers/0/envFrom/-1/prefix}
      - {op: move, from: /spec/template/spec/containers/0/envFrom/-1, path: /spec/template/spec/containers/0/envFrom/0}
