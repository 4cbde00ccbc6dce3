# Migrates the catalog, and creates the topic and the bucket. It is retried until all three answer.
apiVersion: batch/v1
kind: Job
metadata:
  name: fleetsift-setup
spec:
  backoffLimit: 20
  # A Job cannot be changed, so it makes way for that of the next version.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        app.kubernetes.io/component: setup
    spec:
      restartPolicy: OnFailure
      serviceAccountName: fleetsift
      containers:
        - name: fleetsift
          args: [setup]
          envFrom:
            - configMapRef: {name: fleetsift-settings}
            - secretRef: {name: fleetsift-backends}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
