global:
  scrape_interval: 10s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: melserve
    static_configs:
      - targets: ["melserve:8000"]
