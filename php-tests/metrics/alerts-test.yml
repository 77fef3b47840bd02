rule_files:
  - ../../examples/alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'rustpool_wait_seconds_bucket{pool="sick",le="0.1"}', values: 0+90x20 }
      - { series: 'rustpool_wait_seconds_bucket{pool="sick",le="0.5"}', values: 0+100x20 }
      - { series: 'rustpool_wait_seconds_bucket{pool="sick",le="+Inf"}', values: 0+100x20 }
      - { series: 'rustpool_wait_seconds_bucket{pool="well",le="0.1"}', values: 0+999x20 }
      - { series: 'rustpool_wait_seconds_bucket{pool="well",le="0.5"}', values: 0+1000x20 }
      - { series: 'rustpool_wait_seconds_bucket{pool="well",le="+Inf"}', values: 0+1000x20 }
      - { series: 'rustpool_broken_total{pool="sick"}', values: 0+5x20 }
      - { series: 'rustpool_acquired_total{pool="sick"}', values: 0+100x20 }
      - { series: 'rustpool_broken_total{pool="well"}', values: 0+1x20 }
      - { series: 'rustpool_acquired_total{pool="well"}', values: 0+1000x20 }
      - { series: 'rustpool_waiters{pool="sick"}', values: 3+0x20 }
      - { series: 'rustpool_timeouts_total{pool="sick"}', values: 0+2x20 }
      - { series: 'rustpool_waiters{pool="well"}', values: 0 4 0 4 0 4 0 4 0 4 0 4 0 4 0 4 }
      - { series: 'rustpool_timeouts_total{pool="well"}', values: 7+0x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: RustPoolSlowWaits
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations:
              summary: "sick: one borrower in a hundred waits over 100 ms for a connection"
      - eval_time: 15m
        alertname: RustPoolBrokenConnections
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations:
              summary: "sick: over 1% of borrowings meet a broken connection"
      - eval_time: 15m
        alertname: RustPoolSaturated
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations:
              summary: "sick: callers keep queueing or timing out; raise $max or host_max, or hold less"
