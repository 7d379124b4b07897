# promtool test rules alerts.test.yml
# In each test, the host `bad` must raise the alert, and `good`, a near miss, must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: up{job="spamfilterd",instance="bad"}
        values: 0x5
      - series: up{job="spamfilterd",instance="good"}
        values: 1 0 1 0 1
    alert_rule_test:
      - eval_time: 3m
        alertname: SpamfilterdDown
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: critical}
            exp_annotations:
              summary: The daemon does not answer. See `journalctl -u spamfilterd`.

  - interval: 1m
    input_series:
      - series: spamfilterd_healthy{job="spamfilterd",instance="bad"}
        values: 0x5
      - series: spamfilterd_healthy{job="spamfilterd",instance="good"}
        values: 1 0 1 0 1
    alert_rule_test:
      - eval_time: 3m
        alertname: SpamfilterdUnhealthy
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: critical}
            exp_annotations:
              summary: A probe message gets no verdict. Run `spamfilter doctor`.

  - interval: 1m
    input_series:
      - series: spamfilterd_messages_total{job="spamfilterd",instance="bad",verdict="ham"}
        values: 0+100x20
      - series: spamfilterd_messages_total{job="spamfilterd",instance="bad",verdict="error"}
        values: 0+2x20
      - series: spamfilterd_messages_total{job="spamfilterd",instance="good",verdict="ham"}
        values: 0+200x20
      - series: spamfilterd_messages_total{job="spamfilterd",instance="good",verdict="error"}
        values: 0+1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: SpamfilterdUnscoredMail
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: critical}
            exp_annotations:
              summary: Over 1% of mail gets no verdict. The log gives the cause.

  - interval: 5m
    input_series:
      - series: spamfilterd_messages_total{job="spamfilterd",instance="bad",verdict="ham"}
        values: 0+10x30 300x120
      - series: spamfilterd_messages_total{job="spamfilterd",instance="good",verdict="ham"}
        values: 0+1x30 30x120
    alert_rule_test:
      - eval_time: 12h
        alertname: SpamfilterdNoMail
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: No mail for six hours. The MTA may not reach us. Run `spamfilter doctor`.

  - interval: 1m
    input_series:
      - series: spamfilterd_worker_restarts_total{job="spamfilterd",instance="bad",reason="died"}
        values: 0x9 1x9 2x9
      - series: spamfilterd_worker_restarts_total{job="spamfilterd",instance="bad",reason="stuck"}
        values: 0x14 1x15
      - series: spamfilterd_worker_restarts_total{job="spamfilterd",instance="good",reason="died"}
        values: 0x14 1x15
      - series: spamfilterd_worker_restarts_total{job="spamfilterd",instance="good",reason="stuck"}
        values: 0x30
    alert_rule_test:
      - eval_time: 30m
        alertname: SpamfilterdWorkersRestarting
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: Workers keep dying or hanging. The log says which.

  - interval: 1m
    input_series:
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="bad",le="1"}
        values: 0+90x30
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="bad",le="5"}
        values: 0+100x30
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="bad",le="+Inf"}
        values: 0+100x30
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="good",le="1"}
        values: 0+100x30
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="good",le="5"}
        values: 0+100x30
      - series: spamfilterd_scan_seconds_bucket{job="spamfilterd",instance="good",le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - eval_time: 30m
        alertname: SpamfilterdSlow
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: One message in a hundred takes over a second. Check the machine's load.

  - interval: 1m
    input_series:
      - series: spamfilterd_dns_down{job="spamfilterd",instance="silent"}
        values: 1x40
      - series: spamfilterd_verifications_total{job="spamfilterd",instance="failing",result="incomplete"}
        values: 0+5x40
      - series: spamfilterd_verifications_total{job="spamfilterd",instance="failing",result="complete"}
        values: 0+5x40
      - series: spamfilterd_dns_down{job="spamfilterd",instance="good"}
        values: 0x35 1 1 0 0 0
      - series: spamfilterd_verifications_total{job="spamfilterd",instance="good",result="incomplete"}
        values: 0+1x40
      - series: spamfilterd_verifications_total{job="spamfilterd",instance="good",result="complete"}
        values: 0+20x40
      - series: spamfilterd_dns_queries_total{job="spamfilterd",instance="failing",result="refused"}
        values: 0+1x40
      - series: spamfilterd_dns_queries_total{job="spamfilterd",instance="good",result="refused"}
        values: 0x20 1x20
    alert_rule_test:
      - eval_time: 40m
        alertname: SpamfilterdDnsTrouble
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: silent, severity: warning}
            exp_annotations:
              summary: DNS fails, so senders go unverified. Run `spamfilter doctor`.
          - exp_labels: {job: spamfilterd, instance: failing, severity: warning}
            exp_annotations:
              summary: DNS fails, so senders go unverified. Run `spamfilter doctor`.
      - eval_time: 40m
        alertname: SpamfilterdBlocklistRefuses
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: failing, severity: warning, result: refused}
            exp_annotations:
              summary: A blocklist refuses our queries. Run `spamfilter doctor`.

  - interval: 1m
    input_series:
      - series: spamfilterd_memory_bytes{job="spamfilterd",instance="bad",process="worker"}
        values: 1200000000x40
      - series: spamfilterd_workers_wanted{job="spamfilterd",instance="bad"}
        values: 2x40
      - series: spamfilterd_memory_bytes{job="spamfilterd",instance="good",process="worker"}
        values: 1200000000x40
      - series: spamfilterd_workers_wanted{job="spamfilterd",instance="good"}
        values: 8x40
    alert_rule_test:
      - eval_time: 40m
        alertname: SpamfilterdMemoryHigh
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: Workers hold over 512 MiB each. A restart frees it.

  - interval: 1m
    input_series:
      - series: spamfilterd_last_reload_successful{job="spamfilterd",instance="bad"}
        values: 0x6
      - series: spamfilterd_last_reload_successful{job="spamfilterd",instance="good"}
        values: 0x2 1x4
    alert_rule_test:
      - eval_time: 6m
        alertname: SpamfilterdReloadFailed
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: The old settings are in use, and a restart would fail. Run `spamfilter check`.

  - interval: 1m
    input_series:
      - series: spamfilterd_tag_only{job="spamfilterd",instance="bad"}
        values: 1x6
      - series: spamfilterd_model_unusable{job="spamfilterd",instance="bad"}
        values: 1x6
      - series: spamfilterd_tag_only{job="spamfilterd",instance="good"}
        values: 1x2 0x4
      - series: spamfilterd_model_unusable{job="spamfilterd",instance="good"}
        values: 1x2 0x4
    alert_rule_test:
      - eval_time: 6m
        alertname: SpamfilterdModelUnusable
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: The starter model stands in, and only tags. Run `spamfilter status`.

  - interval: 1m
    input_series:
      - series: spamfilterd_errors_total{job="spamfilterd",instance="bad",cause="quarantine"}
        values: 0x100 1x20
      - series: spamfilterd_errors_total{job="spamfilterd",instance="good",cause="quarantine"}
        values: 0x10 1x110
    alert_rule_test:
      - eval_time: 2h
        alertname: SpamfilterdCannotHoldMail
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, cause: quarantine, severity: warning}
            exp_annotations:
              summary: Mail could not be stored in the quarantine. The log gives the cause.

  - interval: 1m
    input_series:
      - series: spamfilterd_learner_up{job="spamfilterd",instance="bad"}
        values: 0x11
      - series: spamfilterd_learner_up{job="spamfilterd",instance="good"}
        values: 0x2 1x9
    alert_rule_test:
      - eval_time: 11m
        alertname: SpamfilterdLearnerDown
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: Corrections are not being learnt. The log gives the cause.

  - interval: 1m
    input_series:
      - series: spamfilterd_store_up{job="spamfilterd",instance="bad"}
        values: 0x6
      - series: spamfilterd_store_up{job="spamfilterd",instance="good"}
        values: 0x2 1x4
    alert_rule_test:
      - eval_time: 6m
        alertname: SpamfilterdStoreDown
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: The store is unreachable or its disk is full. The last model stays in use.

  - interval: 1m
    input_series:
      - series: spamfilterd_store_sync_age_seconds{job="spamfilterd",instance="bad"}
        values: 0+60x15
      - series: spamfilterd_store_sync_age_seconds{job="spamfilterd",instance="good"}
        values: 5x15
    alert_rule_test:
      - eval_time: 15m
        alertname: SpamfilterdHostBehind
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: This host is missing recent corrections. Run `spamfilter status`.

  - interval: 1m
    input_series:
      - series: spamfilterd_hosts_behind{job="spamfilterd",instance="bad"}
        values: 1x11
      - series: spamfilterd_hosts_behind{job="spamfilterd",instance="good"}
        values: 1x2 0x9
    alert_rule_test:
      - eval_time: 11m
        alertname: SpamfilterdPeersBehind
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: A host that shares this store is behind. `spamfilter status` names it.

  - interval: 1h
    input_series:
      - series: spamfilterd_retrain_failures_total{job="spamfilterd",instance="bad"}
        values: 0x40 1x8
      - series: spamfilterd_retrain_failures_total{job="spamfilterd",instance="good"}
        values: 0x2 1x46
    alert_rule_test:
      - eval_time: 2d
        alertname: SpamfilterdRetrainingFails
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning}
            exp_annotations:
              summary: A refit of the model failed. The log gives the cause.

  - interval: 1d
    input_series:
      - series: spamfilterd_gate_results_total{job="spamfilterd",instance="bad",result="refused"}
        values: 0+1x5
      - series: spamfilterd_gate_results_total{job="spamfilterd",instance="bad",result="passed"}
        values: 1x5
      - series: spamfilterd_gate_results_total{job="spamfilterd",instance="good",result="refused"}
        values: 0+1x5
      - series: spamfilterd_gate_results_total{job="spamfilterd",instance="good",result="passed"}
        values: 1 1 1 2 2 2
    alert_rule_test:
      - eval_time: 5d
        alertname: SpamfilterdGateRefuses
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning, result: refused}
            exp_annotations:
              summary: Each new model fails its test. Run spamfilter status for the reason.

  - interval: 1h
    input_series:
      - series: spamfilterd_corrections_total{job="spamfilterd",instance="bad",direction="to_ham"}
        values: 0+1x24
      - series: spamfilterd_messages_total{job="spamfilterd",instance="bad",verdict="ham"}
        values: 0+50x24
      - series: spamfilterd_corrections_total{job="spamfilterd",instance="good",direction="to_ham"}
        values: 0+1x24
      - series: spamfilterd_messages_total{job="spamfilterd",instance="good",verdict="ham"}
        values: 0+1000x24
    alert_rule_test:
      - eval_time: 1d
        alertname: SpamfilterdFalsePositives
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: warning, direction: to_ham}
            exp_annotations:
              summary: Users rescue over 0.5% of their good mail from Junk. Run `spamfilter status`.

  - interval: 1m
    input_series:
      - series: spamfilterd_suspect_accounts{job="spamfilterd",instance="bad"}
        values: 0 0 1 1
      - series: spamfilterd_suspect_accounts{job="spamfilterd",instance="good"}
        values: 0x3
    alert_rule_test:
      - eval_time: 3m
        alertname: SpamfilterdAccountStolen
        exp_alerts:
          - exp_labels: {job: spamfilterd, instance: bad, severity: critical}
            exp_annotations:
              summary: An account seems to be sending spam. Run `spamfilter account list`.
