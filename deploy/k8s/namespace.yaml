# Apart from the overlays, so that the secrets can go in first, and `kubectl delete -k` leaves them and the volumes.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetsift
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
