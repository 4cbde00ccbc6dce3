# The certificate authorities of your servers, which settings.env names. Public ones need no file.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: fleetsift
          volumeMounts:
            - name: authorities
              mountPath: /etc/fleetsift/authorities
              readOnly: true
      volumes:
        - name: authorities
          secret:
            secretName: fleetsift-authorities
            optional: true
