# critical: mail is passing without a verdict. warning: mail is scored, but something needs a look.
groups:
  - name: spamfilterd
    rules:
      - alert: SpamfilterdDown
        expr: up{job="spamfilterd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer. See `journalctl -u spamfilterd`.

      - alert: SpamfilterdUnhealthy
        expr: spamfilterd_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A probe message gets no verdict. Run `spamfilter doctor`.

      - alert: SpamfilterdUnscoredMail
        expr: >
          sum by (job, instance) (rate(spamfilterd_messages_total{verdict="error"}[10m]))
          > 0.01 * sum by (job, instance) (rate(spamfilterd_messages_total[10m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of mail gets no verdict. The log gives the cause.

      - alert: SpamfilterdNoMail
        expr: >
          sum by (job, instance) (increase(spamfilterd_messages_total[6h])) == 0
          and sum by (job, instance) (increase(spamfilterd_messages_total[2d])) > 200
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No mail for six hours. The MTA may not reach us. Run `spamfilter doctor`.

      - alert: SpamfilterdWorkersRestarting
        expr: sum by (job, instance) (increase(spamfilterd_worker_restarts_total[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Workers keep dying or hanging. The log says which.

      - alert: SpamfilterdSlow
        expr: >
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(spamfilterd_scan_seconds_bucket[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One message in a hundred takes over a second. Check the machine's load.

      - alert: SpamfilterdDnsTrouble
        expr: >
          sum by (job, instance) (spamfilterd_dns_down) > 0
          or sum by (job, instance) (increase(spamfilterd_verifications_total{result="incomplete"}[30m]))
          > 5 + 0.2 * sum by (job, instance) (increase(spamfilterd_verifications_total[30m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: DNS fails, so senders go unverified. Run `spamfilter doctor`.

      - alert: SpamfilterdBlocklistRefuses
        expr: increase(spamfilterd_dns_queries_total{result="refused"}[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: A blocklist refuses our queries. Run `spamfilter doctor`.

      - alert: SpamfilterdMemoryHigh
        expr: >
          sum by (job, instance) (spamfilterd_memory_bytes{process="worker"})
          / on (job, instance) spamfilterd_workers_wanted > 512 * 1024 * 1024
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Workers hold over 512 MiB each. A restart frees it.

      - alert: SpamfilterdReloadFailed
        expr: spamfilterd_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The old settings are in use, and a restart would fail. Run `spamfilter check`.

      - alert: SpamfilterdModelUnusable
        expr: spamfilterd_tag_only == 1 or spamfilterd_model_unusable == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The starter model stands in, and only tags. Run `spamfilter status`.

      - alert: SpamfilterdCannotHoldMail
        expr: increase(spamfilterd_errors_total{cause="quarantine"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Mail could not be stored in the quarantine. The log gives the cause.

      - alert: SpamfilterdLearnerDown
        expr: spamfilterd_learner_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Corrections are not being learnt. The log gives the cause.

      - alert: SpamfilterdStoreDown
        expr: spamfilterd_store_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store is unreachable or its disk is full. The last model stays in use.

      - alert: SpamfilterdHostBehind
        expr: spamfilterd_store_sync_age_seconds > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: This host is missing recent corrections. Run `spamfilter status`.

      - alert: SpamfilterdPeersBehind
        expr: spamfilterd_hosts_behind > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A host that shares this store is behind. `spamfilter status` names it.

      - alert: SpamfilterdRetrainingFails
        expr: increase(spamfilterd_retrain_failures_total[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: A refit of the model failed. The log gives the cause.

      - alert: SpamfilterdGateRefuses
        expr: >
          increase(spamfilterd_gate_results_total{result="refused"}[7d]) > 2
          and ignoring (result) increase(spamfilterd_gate_results_total{result="passed"}[7d]) == 0
        labels: {severity: warning}
        annotations:
          summary: Each new model fails its test. Run spamfilter status for the reason.

      - alert: SpamfilterdFalsePositives
        expr: >
          increase(spamfilterd_corrections_total{direction="to_ham"}[1d]) > 5
          and on (job, instance) increase(spamfilterd_corrections_total{direction="to_ham"}[1d])
          > on (job, instance) 0.005
          * sum by (job, instance) (increase(spamfilterd_messages_total{verdict="ham"}[1d]))
        labels: {severity: warning}
        annotations:
          summary: Users rescue over 0.5% of their good mail from Junk. Run `spamfilter status`.

      - alert: SpamfilterdAccountStolen
        expr: spamfilterd_suspect_accounts > 0
        labels: {severity: critical}
        annotations:
          summary: An account seems to be sending spam. Run `spamfilter account list`.
