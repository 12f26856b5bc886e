apiVersion: 1
providers:
  - { name: Linkstone, type: file, options: { path: /etc/grafana/dashboards } }
