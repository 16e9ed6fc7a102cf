apiVersion: 1
providers:
  - name: streamenc
    type: file
    options: {path: /etc/grafana/dashboards}
