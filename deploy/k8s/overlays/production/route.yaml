# The robots' way in: a TCP load balancer. TLS ends in ingest, so no proxy can time out or buffer a long upload.
apiVersion: v1
kind: Service
metadata:
  name: fleetsift
spec:
  type: LoadBalancer
  selector:
    app.kubernetes.io/component: ingest
  ports:
    - name: grpc
      port: 443
      targetPort: grpc
