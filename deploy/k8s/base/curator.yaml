apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsift-curator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: curator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: curator
    spec:
      serviceAccountName: fleetsift
      containers:
        - name: fleetsift
          args: [serve, curator]
          envFrom:
            - configMapRef: {name: fleetsift-settings}
            - secretRef: {name: fleetsift-backends}
            - secretRef: {name: fleetsift-scorer}
          env:
            - name: FLEETSIFT_SCORER
              value: dns:///fleetsift-scorer:7400
            - name: FLEETSIFT_POLICY
              value: /etc/fleetsift/policy/policy.toml
          resources:
            # /tmp holds the scores of large cohorts, at about 2 KB an episode.
            requests: {cpu: 200m, memory: 768Mi, ephemeral-storage: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - name: policy
              mountPath: /etc/fleetsift/policy
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: fleetsift-policy
---
# Headless, so that ingest passes calls to the replicas in turn.
apiVersion: v1
kind: Service
metadata:
  name: fleetsift-curator
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: curator
  ports:
    - name: grpc
      port: 7400
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetsift-curator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: curator
