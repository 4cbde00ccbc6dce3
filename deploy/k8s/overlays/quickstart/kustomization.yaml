# For a trial: it brings one Kafka, one PostgreSQL and one S3 server, and so keeps one copy of each episode.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetsift
resources:
  - ../../base
  - kafka.yaml
  - postgres.yaml
  - s3.yaml
  - network.yaml
configMapGenerator:
  - name: fleetsift-settings
    behavior: merge
    literals:
      - FLEETSIFT_KAFKA=kafka:9092
      - FLEETSIFT_KAFKA_REPLICAS=1
      - FLEETSIFT_CATALOG=postgresql://fleetsift@postgres:5432/fleetsift
      - FLEETSIFT_BUCKET=s3://fleetsift
      - FLEETSIFT_S3_ENDPOINT=http://s3:8333
  - name: kafka
    envs:
      - kafka.env
patches:
  - path: backend.patch.yaml
    target:
      kind: StatefulSet
