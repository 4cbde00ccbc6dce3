apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fleetsift
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetsift
  podMetricsEndpoints:
    - port: https
      scheme: https
      interval: 30s
      tlsConfig:
        # Pods are scraped by address, and every role serves the same certificate.
        serverName: fleetsift-curator
        ca:
          secret: {name: fleetsift-tls, key: ca.crt}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: fleetsift-$1
