# It has no rights in the cluster. It exists so that a cloud's workload identity can be bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetsift
automountServiceAccountToken: false
