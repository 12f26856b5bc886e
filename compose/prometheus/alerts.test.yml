# Each case lists every alert that fires, so it also shows that nothing else does.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: within both objectives, with many unknown aliases
    interval: 1m
    input_series:
      - &node { series: 'linkstone_max_stale_seconds{instance="r1"}', values: 3600x400 }
      - { series: 'linkstone_redirects_total{outcome="redirected"}', values: 0+100000x60 }
      - { series: 'linkstone_redirects_total{outcome="not_found"}', values: 0+50000x60 }
      - { series: 'linkstone_redirects_total{outcome="unavailable"}', values: 0+10x60 }
      - { series: 'linkstone_redirect_seconds_bucket{le="0.05"}', values: 0+149000x60 }
      - { series: 'linkstone_redirect_seconds_count', values: 0+150000x60 }
    promql_expr_test:
      - eval_time: 60m
        expr: &firing 'group by (alertname, severity) (ALERTS{alertstate="firing"})'
        exp_samples: []

  - name: no visitors at all
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_redirects_total{outcome="redirected"}', values: 0x60 }
      - { series: 'linkstone_redirects_total{outcome="unavailable"}', values: 0x60 }
      - { series: 'linkstone_redirect_seconds_bucket{le="0.05"}', values: 0x60 }
      - { series: 'linkstone_redirect_seconds_count', values: 0x60 }
    promql_expr_test:
      - eval_time: 60m
        expr: *firing
        exp_samples: []

  - name: an outage pages, until it is over
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_redirects_total{outcome="redirected"}', values: 0+100000x120 }
      - { series: 'linkstone_redirects_total{outcome="unavailable"}', values: 0x59 0+10000x10 100000x50 }
    promql_expr_test:
      - eval_time: 59m
        expr: *firing
        exp_samples: []
      - eval_time: 66m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="RedirectsFailing", severity="page"}', value: 1 }
      - eval_time: 110m
        expr: *firing
        exp_samples: []

  - name: a steady 0.1% of failures pages
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_redirects_total{outcome="redirected"}', values: 0+100000x360 }
      - { series: 'linkstone_redirects_total{outcome="unavailable"}', values: 0+100x360 }
    promql_expr_test:
      - eval_time: 360m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="RedirectsFailing", severity="page"}', value: 1 }

  - name: 2% over 50 ms pages
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_redirect_seconds_bucket{le="0.05"}', values: 0+9800x20 }
      - { series: 'linkstone_redirect_seconds_count', values: 0+10000x20 }
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="RedirectsSlow", severity="page"}', value: 1 }

  - name: the last redirect node dies
    interval: 1m
    input_series:
      - { series: 'linkstone_max_stale_seconds{instance="r1"}', values: 3600x5 stale }
      - { series: 'up{job="linkstone", instance="r1"}', values: 1x5 0x10 }
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoRedirectNode", severity="page"}', value: 1 }
          - { labels: '{alertname="ProcessDown", severity="warning"}', value: 1 }

  - name: a lost primary warns at first, and pages before the lease ends
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_log_contact_age_seconds{instance="r1"}', values: 0+60x60 }
      - { series: 'linkstone_store_up{store="links"}', values: 0x60 }
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LogContactLost", severity="warning"}', value: 1 }
          - { labels: '{alertname="StoreFailing", severity="warning"}', value: 1 }
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseRunningOut", severity="page"}', value: 1 }
          - { labels: '{alertname="LogContactLost", severity="warning"}', value: 1 }
          - { labels: '{alertname="StoreFailing", severity="warning"}', value: 1 }

  - name: Redis fails, and the projection stops at an event
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_store_errors_total{tier="redis"}', values: 0+5x20 }
      - { series: 'linkstone_store_timeouts_total{tier="redis"}', values: 0x20 }
      - { series: 'linkstone_projection_failing{projection="links"}', values: 1x20 }
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LinksProjectionStalled", severity="warning"}', value: 1 }
          - { labels: '{alertname="StoreFailing", severity="warning"}', value: 1 }

  - name: lag, and a silent node
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_projection_lag_seconds{projection="links"}', values: 0+60x20 }
      - { series: 'linkstone_replica_lag_seconds', values: 0+60x20 }
      - { series: 'linkstone_nodes{state="silent"}', values: 1x20 }
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="EnforcementPending", severity="warning"}', value: 1 }
          - { labels: '{alertname="LinksProjectionStalled", severity="warning"}', value: 1 }
          - { labels: '{alertname="ReplicaLagging", severity="warning"}', value: 1 }

  - name: one command answered with 202
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_pending_enforcements_total', values: 0x5 1x15 }
    promql_expr_test:
      - eval_time: 7m
        expr: *firing
        exp_samples: []
      - eval_time: 12m
        expr: *firing
        exp_samples: []

  - name: the CDN takes no purges
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_purge_lag_seconds', values: 15x10 60+60x10 }
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="PurgeDelayed", severity="warning"}', value: 1 }

  - name: a failing backup pages, and one that stays unfinished warns
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_backup{state="failing"}', values: 1x5 0x70 }
      - { series: 'linkstone_backup{state="copying"}', values: 0x5 1x70 }
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="BackupFailing", severity="page"}', value: 1 }
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 70m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="BackupNotWhole", severity="warning"}', value: 1 }

  - name: a new domain gets an hour for its DNS, and a renewal that fails for long pages
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_certificates{state="missing"}', values: 1x90 }
      - { series: 'linkstone_certificates{state="expiring"}', values: 0x60 1x30 }
    promql_expr_test:
      - eval_time: 50m
        expr: *firing
        exp_samples: []
      - eval_time: 80m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CertificateExpiring", severity="page"}', value: 1 }
          - { labels: '{alertname="CertificateMissing", severity="warning"}', value: 1 }

  - name: the worst of analytics only warns
    interval: 1m
    input_series:
      - *node
      - { series: 'linkstone_aggregate_age_seconds', values: 0+60x60 }
      - { series: 'linkstone_projection_lag_seconds{projection="clicks"}', values: 0+60x60 }
      - { series: 'linkstone_click_spool_bytes', values: 0+1000x60 }
      - { series: 'linkstone_clicks_dropped_total', values: 0+1000x60 }
      - { series: 'linkstone_dead_letters', values: 3x60 }
      - { series: 'linkstone_feed_lag_seconds', values: 0+60x60 }
    promql_expr_test:
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="AnalyticsDelayed", severity="warning"}', value: 1 }
          - { labels: '{alertname="ClicksDropped", severity="warning"}', value: 1 }
          - { labels: '{alertname="ClicksSpooling", severity="warning"}', value: 1 }
          - { labels: '{alertname="DeadLetters", severity="warning"}', value: 1 }
          - { labels: '{alertname="FeedsDelayed", severity="warning"}', value: 1 }
