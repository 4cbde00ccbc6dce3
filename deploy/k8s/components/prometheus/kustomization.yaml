# Scraping and alerts for the Prometheus operator, and the dashboard for Grafana's sidecar: see docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: fleetsift-dashboard
    files:
      - fleetsift.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
