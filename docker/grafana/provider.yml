apiVersion: 1
providers:
  - {name: melserve, type: file, options: {path: /etc/grafana/dashboards}}
