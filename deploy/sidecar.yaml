# An operator that can't be rebuilt, paced by `headway proxy` as a native sidecar
# (Kubernetes 1.29 or later). Replace the two images and the service account.
# docs/proxy.md says how to build the headway image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
spec:
  selector:
    matchLabels: {app: my-operator}
  template:
    metadata:
      labels: {app: my-operator}
    spec:
      # The proxy acts as this account.
      serviceAccountName: my-operator
      securityContext:
        # One user for both containers: the kubeconfig has mode 0600.
        runAsUser: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: headway
          image: registry.example/headway:v0.1.0
          # This makes it a sidecar. It stops after the operator, which can
          # therefore still release its lease.
          restartPolicy: Always
          args:
            - proxy
            - --write-kubeconfig=/run/headway/kubeconfig
            # With a fixed port and a kept identity, the operator outlives a
            # restart of this container.
            - --listen=127.0.0.1:18443
            - --identity=/var/lib/headway/identity
            - --admin-listen=:18080
          ports:
            - {name: headway-admin, containerPort: 18080}
          # The operator starts once this passes, and by then the kubeconfig exists.
          startupProbe:
            httpGet: {path: /readyz, port: headway-admin}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: headway-admin}
            timeoutSeconds: 5
          resources:
            # Memory grows with the requests that wait, and their bodies.
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: headway-kubeconfig, mountPath: /run/headway}
            - {name: headway-identity, mountPath: /var/lib/headway}
      containers:
        - name: operator
          image: registry.example/my-operator:v1.0.0
          # Also raise the operator's own QPS setting: a proxy can't.
          env:
            - {name: KUBECONFIG, value: /run/headway/kubeconfig}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: headway-kubeconfig, mountPath: /run/headway, readOnly: true}
      volumes:
        - name: headway-kubeconfig
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: headway-identity
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
