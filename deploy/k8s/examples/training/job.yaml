apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: pull
          image: fleetsift
          # A release never changes, so every run of this Job trains on the same episodes.
          args: [pull, "s3://my-demonstrations", --task=reach, --release=1, --out=/work/dataset]
          env:
            - name: FLEETSIFT_S3_ENDPOINT
              value: https://s3.example.com
          envFrom:
            - secretRef: {name: fleetsift-trainer} # FLEETSIFT_S3_ACCESS_KEY and FLEETSIFT_S3_SECRET_KEY
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts: &folders
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
      containers:
        # Put your own image and command here, such as `lerobot-train --dataset.root=/work/dataset ...`.
        - name: train
          image: fleetsift
          command: [cat, /work/dataset/meta/info.json]
          securityContext: *unprivileged
          volumeMounts: *folders
      volumes:
        - {name: work, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
