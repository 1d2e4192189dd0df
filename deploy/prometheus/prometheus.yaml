global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: whyserve-gateway
    authorization: {credentials_file: /data/monitor-key}
    static_configs:
      - targets: ["whyserve:8080"]
        labels: {installation: compose}
