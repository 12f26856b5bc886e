global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# To be told of alerts, name an Alertmanager, and route on the label `severity`: page or warning.
# alerting:
#   alertmanagers:
#     - static_configs: [{ targets: ["alertmanager:9093"] }]

scrape_configs:
  # The rules rely on this job name.
  - job_name: linkstone
    static_configs:
      - targets: ["command:9090", "projector:9090", "analytics:9090", "redirect-1:9090", "redirect-2:9090"]
