# Nothing passes unless it is listed here. Each overlay adds the way to Kafka, PostgreSQL and S3.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all-but-dns
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    # By port alone, since a node-local cache is no pod.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ingest
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: ingest}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7400}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: curator}
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: curator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: curator}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: ingest}
      ports: [{port: 7400}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: scorer}
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scorer
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: scorer}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: curator}
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: fleetsift}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 7401}]
