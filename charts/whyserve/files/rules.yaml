# The scrape jobs must be named whyserve-gateway and whyserve-ray, and carry a label `installation`.
groups:
  - name: whyserve
    rules:
      - alert: WhyserveDown
        expr: max by (installation) (up{job="whyserve-gateway"}) == 0 or absent(up{job="whyserve-gateway"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway can be scraped.
          description: See `whyserve cluster status`, and check the monitor's key and certificate.
      - alert: WhyserveNotReady
        expr: max by (installation) (whyserve_ready{job="whyserve-gateway"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway reaches the services.
          description: See `whyserve cluster status` for the application that is not running.
      - alert: WhyserveErrors
        expr: |
          sum by (installation, service) (rate(whyserve_requests_total{job="whyserve-gateway", status=~"INTERNAL|UNAVAILABLE|UNKNOWN"}[5m]))
          / sum by (installation, service) (rate(whyserve_requests_total{job="whyserve-gateway"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.service }} fail on the server's side."
          description: The gateway's log has each failure.
      - alert: WhyserveRefusing
        expr: |
          sum by (installation, service) (rate(whyserve_requests_total{job="whyserve-gateway", status="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (installation, service) (rate(whyserve_requests_total{job="whyserve-gateway"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.service }} are refused."
          description: With long queues, raise maxReplicas or add workers. Without, callers are meeting their limits.
      - alert: WhyserveSlow
        expr: |
          histogram_quantile(0.95, sum by (installation, method, device, le) (rate(whyserve_explain_seconds_bucket{job="whyserve-gateway"}[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty {{ $labels.method }} calls on {{ $labels.device }} takes over {{ $value | humanizeDuration }}."
          description: Add replicas, or ask for fewer samples.
      - alert: WhyserveQueueLong
        expr: max by (installation, service) (whyserve_queue_depth{job="whyserve-gateway"}) > 128
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} calls wait for {{ $labels.service }} in one gateway."
          description: Raise its maxReplicas, or add workers.
      - alert: WhyserveCacheFailing
        expr: sum by (installation) (rate(whyserve_cache_errors_total{job="whyserve-gateway"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis commands fail or time out.
          description: Answers stay right, but all are computed again, and rate limits hold for each gateway alone.
      - alert: WhyserveStoreFailing
        expr: sum by (installation) (rate(whyserve_store_errors_total{job="whyserve-gateway"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The store cannot be used.
          description: Jobs, concepts and rules fail. Audit records wait in the gateways' pods, so do not delete those.
      - alert: WhyserveAuditSpoolFilling
        expr: |
          whyserve_audit_spool_bytes{job="whyserve-gateway"} / whyserve_audit_spool_limit_bytes{job="whyserve-gateway"} > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The audit spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."
          description: A full spool refuses calls. Bring the store back.
      - alert: WhyserveJobsPilingUp
        expr: max by (installation) (whyserve_jobs{job="whyserve-gateway", state="queued"}) > 128
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs are queued."
          description: New ones are refused at 256. Raise the job slots.
      - alert: WhyserveReplicasMissing
        expr: |
          sum by (installation, application) (ray_serve_autoscaling_target_replicas{job="whyserve-ray"})
          > sum by (installation, application) (ray_serve_deployment_replica_healthy{job="whyserve-ray"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} has fewer replicas than it needs."
          description: The worker groups are at their largest, or their pods find no node.
      - alert: WhyserveGpuMemoryFull
        expr: |
          ray_node_gram_used{job="whyserve-ray"}
          / (ray_node_gram_used{job="whyserve-ray"} + ray_node_gram_available{job="whyserve-ray"}) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.GpuIndex }} of {{ $labels.instance }} has almost no free memory."
          description: Raise gpuShare, so that fewer replicas share it.
