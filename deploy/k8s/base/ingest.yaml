apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsift-ingest
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: ingest
  template:
    metadata:
      labels:
        app.kubernetes.io/component: ingest
    spec:
      serviceAccountName: fleetsift
      containers:
        - name: fleetsift
          args: [serve, ingest]
          envFrom:
            - configMapRef: {name: fleetsift-settings}
            - secretRef: {name: fleetsift-backends}
          env:
            - name: FLEETSIFT_CURATOR
              value: dns:///fleetsift-curator:7400
          resources:
            # /tmp holds up to 32 MiB for each video being uploaded, and 128 MiB for each large episode.
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 4Gi}
            limits: {memory: 2Gi}
---
# The one address for robots and people. TLS ends in ingest itself.
apiVersion: v1
kind: Service
metadata:
  name: fleetsift-ingest
spec:
  selector:
    app.kubernetes.io/component: ingest
  ports:
    - name: grpc
      port: 7400
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetsift-ingest
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: ingest
