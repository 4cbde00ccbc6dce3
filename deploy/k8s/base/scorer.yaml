apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsift-scorer
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: scorer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scorer
    spec:
      containers:
        - name: fleetsift
          args: [serve, scorer]
          envFrom:
            - configMapRef: {name: fleetsift-settings}
            - secretRef: {name: fleetsift-scorer}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
---
# Headless, so that a curator sees every replica and takes them in turn.
apiVersion: v1
kind: Service
metadata:
  name: fleetsift-scorer
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: scorer
  ports:
    - name: grpc
      port: 7400
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetsift-scorer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: scorer
