# Scales curators on consumer lag, and scorers on the CPU that this asks of them. Needs KEDA and a metrics server.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scaling.yaml
