# Merge into prometheus.yml. The alerts and the dashboard expect the job name `spamfilterd`.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: spamfilterd
    static_configs:
      - targets: ["127.0.0.1:9894"]
