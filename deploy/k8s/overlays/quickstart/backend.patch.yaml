# What Pod Security `restricted` asks of the three servers.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Kafka's image would take KAFKA_PORT for a setting.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # PostgreSQL refuses a data folder that was made writable for the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
