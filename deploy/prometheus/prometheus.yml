# For docker-compose.yml. The rules and the dashboard take each job to be one pipeline.
global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: card-risk
    static_configs:
      - targets: ["streamenc:9464", "standby:9464"]
