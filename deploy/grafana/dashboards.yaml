apiVersion: 1
providers:
  - name: whyserve
    options: {path: /etc/grafana/dashboards}
