apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels:
      app.kubernetes.io/component: postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/component: postgres
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: server
          image: postgres:18
          env:
            - name: POSTGRES_USER
              value: fleetsift
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: fleetsift-backends, key: PGPASSWORD}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=fleetsift]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          volumeMounts:
            - name: data
              mountPath: /var/lib/postgresql
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector:
    app.kubernetes.io/component: postgres
  ports:
    - port: 5432
