# Tabular models on CPUs, from a volume that exists, with the bundled Redis and PostgreSQL.
models:
  volume:
    persistentVolumeClaim: {claimName: models}
services:
  inference: {minReplicas: 2}
  attribution: {minReplicas: 2, maxReplicas: 24}
ray:
  workers:
    cpu: {minReplicas: 2, maxReplicas: 10}
