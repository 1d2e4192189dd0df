# Images and texts on shared GPUs, with models in a bucket, a managed Redis and PostgreSQL, and monitoring.
models:
  objectStore:
    source: ":s3:whyserve/models"
    env: {RCLONE_S3_PROVIDER: AWS, RCLONE_S3_REGION: eu-west-1}
    secret: model-bucket
services:
  media-inference: {minReplicas: 1, maxReplicas: 4, gpuShare: 0.25}
  media-attribution: {minReplicas: 2, maxReplicas: 12, gpuShare: 0.5}
  media-robustness: {maxReplicas: 2, gpuShare: 0.5}
  concepts: {maxReplicas: 2, gpuShare: 0.5}
jobs: {slots: 2, gpuShare: 0.5}
ray:
  encryptHop: true
  workers:
    gpu: {minReplicas: 2, maxReplicas: 10}
redis:
  external: {secret: cache, caSecret: cache}
postgresql:
  external: {secret: database, caSecret: database}
monitoring: {enabled: true, dashboard: true}
