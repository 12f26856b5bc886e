# Each alert has a runbook under its name in docs/operations.md, and tests in alerts.test.yml.
groups:
  - name: linkstone-ratios
    rules:
      - record: linkstone:redirects_unavailable:ratio_rate5m
        expr: |
          sum(rate(linkstone_redirects_total{outcome="unavailable"}[5m])) / sum(rate(linkstone_redirects_total[5m]))
      - record: linkstone:redirects_unavailable:ratio_rate30m
        expr: |
          sum(rate(linkstone_redirects_total{outcome="unavailable"}[30m])) / sum(rate(linkstone_redirects_total[30m]))
      - record: linkstone:redirects_unavailable:ratio_rate1h
        expr: |
          sum(rate(linkstone_redirects_total{outcome="unavailable"}[1h])) / sum(rate(linkstone_redirects_total[1h]))
      - record: linkstone:redirects_unavailable:ratio_rate6h
        expr: |
          sum(rate(linkstone_redirects_total{outcome="unavailable"}[6h])) / sum(rate(linkstone_redirects_total[6h]))

  # Only what visitors feel, or are about to, wakes anyone.
  - name: linkstone-redirects
    rules:
      # A month's allowance of failures would be gone in two days, or in five.
      # The short windows end the alert soon after the fault.
      - alert: RedirectsFailing
        expr: |
          (linkstone:redirects_unavailable:ratio_rate1h > 14.4 * 0.0001
            and linkstone:redirects_unavailable:ratio_rate5m > 14.4 * 0.0001)
          or (linkstone:redirects_unavailable:ratio_rate6h > 6 * 0.0001
            and linkstone:redirects_unavailable:ratio_rate30m > 6 * 0.0001)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'Visitors get 503 often enough to miss the objective of 99.99%'
      - alert: RedirectsSlow
        expr: |
          1 - sum(rate(linkstone_redirect_seconds_bucket{le="0.05"}[5m]))
            / sum(rate(linkstone_redirect_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: page }
        annotations:
          summary: 'More than 1% of redirects take over 50 ms'
      # A dead node counts no failures.
      - alert: NoRedirectNode
        expr: absent(linkstone_max_stale_seconds)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: 'No redirect node can be scraped'
      - alert: LeaseRunningOut
        expr: linkstone_log_contact_age_seconds > linkstone_max_stale_seconds / 2
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} has used half of --max-stale, and stops redirecting at its end'

  - name: linkstone-backup
    rules:
      # Limited links stop redirecting too.
      - alert: BackupFailing
        expr: max(linkstone_backup{state="failing"}) == 1 or max(linkstone_backup_lag_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations:
          summary: 'Writes do not reach the backup'
      - alert: BackupNotWhole
        expr: max(linkstone_backup{state=~"off|copying|recovery"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'The store has no backup that could be restored with every write'

  - name: linkstone-certificates
    rules:
      - alert: CertificateExpiring
        expr: linkstone_certificates{state="expiring"} > 0
        for: 15m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} serves a certificate that should have been renewed by now'
      - alert: CertificateMissing
        expr: max(linkstone_certificates{state="missing"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'A short domain has had no certificate for an hour'

  - name: linkstone-links
    rules:
      - alert: ProcessDown
        expr: up{job="linkstone"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped'
      - alert: LogContactLost
        expr: linkstone_log_contact_age_seconds > 30
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot reach the link log'
      - alert: StoreFailing
        expr: |
          min by (store) (linkstone_store_up) == 0
          or sum by (tier) (rate(linkstone_store_errors_total[2m]) + rate(linkstone_store_timeouts_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Reads of the store "{{ $labels.store }}{{ $labels.tier }}" fail'
      - alert: LinksProjectionStalled
        expr: |
          max(linkstone_projection_failing{projection="links"}) == 1
          or max(linkstone_projection_lag_seconds{projection="links"}) > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'The links projection has stopped, or is over a minute behind'
      - alert: ReplicaLagging
        expr: max(linkstone_replica_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The replica is over a minute behind'
      - alert: EnforcementPending
        expr: |
          max(linkstone_nodes{state="silent"}) > 0
          or sum(increase(linkstone_pending_enforcements_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'A redirect node does not confirm disables'
      - alert: PurgeDelayed
        expr: min(linkstone_purge_lag_seconds) > 120
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'The CDN may still redirect links that were changed minutes ago'

  # Analytics never pages: redirects go on without it.
  - name: linkstone-analytics
    rules:
      - alert: AnalyticsDelayed
        expr: min(linkstone_aggregate_age_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Analytics is over five minutes behind'
      - alert: ClicksSpooling
        expr: linkstone_click_spool_bytes > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} keeps clicks on disk because the click log is away'
      - alert: ClicksDropped
        expr: increase(linkstone_clicks_dropped_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has lost clicks'
      - alert: DeadLetters
        expr: max(linkstone_dead_letters) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Click batches were set aside'
      - alert: FeedsDelayed
        expr: min(linkstone_feed_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Feeds and webhooks are over a minute behind'
