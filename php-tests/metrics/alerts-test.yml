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
      - { series: 'rustpool_reset_causes_total{pool="sick",cause="error"}', values: 0+60x20 }
      - { series: 'rustpool_reset_causes_total{pool="well",cause="error"}', values: 0+10x20 }
      - { series: 'rustpool_reset_causes_total{pool="sick",cause="always"}', values: 0+0x20 }
      - { series: 'rustpool_reset_causes_total{pool="well",cause="always"}', values: 0+990x20 }
      - { series: 'rustpool_pinned_connections{pool="sick"}', values: 3+0x20 }
      - { series: 'rustpool_pinned_connections{pool="well"}', values: 4 0 4 0 4 0 4 0 4 0 4 0 4 0 4 0 }
      - { series: 'rustpool_connections{pool="sick",state="in_use"}', values: 3+0x20 }
      - { series: 'rustpool_connections{pool="well",state="in_use"}', values: 4+0x20 }
      - { series: 'rustpool_connections{pool="sick",state="idle"}', values: 1+0x20 }
      - { series: 'rustpool_connections{pool="well",state="idle"}', values: 0+0x20 }
      - { series: 'rustpool_pins_total{pool="sick",cause="variable"}', values: 0+20x20 }
      - { series: 'rustpool_pins_total{pool="well",cause="variable"}', values: 0+20x20 }
      - { series: 'rustpool_pins_total{pool="sick",cause="transaction"}', values: 0+0x20 }
      - { series: 'rustpool_pins_total{pool="well",cause="transaction"}', values: 0+900x20 }
      - { series: 'rustpool_closed_total{pool="sick",reason="host_max"}', values: 0+600x20 }
      - { series: 'rustpool_closed_total{pool="well",reason="host_max"}', values: 0+600x20 }
      - { series: 'rustpool_hand_overs_total{pool="sick"}', values: 0+60x20 }
      - { series: 'rustpool_hand_overs_total{pool="well"}', values: 0+6000x20 }
      - { series: 'rustpool_slow_statements_total{pool="sick"}', values: 0+12x20 }
      - { series: 'rustpool_slow_statements_total{pool="well"}', values: 0+1x20 }
      - { series: 'rustpool_connect_errors_total{pool="sick"}', values: 0+6x20 }
      - { series: 'rustpool_connect_errors_total{pool="well"}', values: 5+0x20 }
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
      - eval_time: 15m
        alertname: RustPoolFrequentResets
        exp_alerts:
          - exp_labels: { pool: sick, cause: error, severity: info }
            exp_annotations:
              summary: "sick: over half of the borrowings end in a reset, for the cause error"
      - eval_time: 15m
        alertname: RustPoolLongPins
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations:
              summary: "sick: over half of the connections stay pinned; see RustPool::connections()"
      - eval_time: 15m
        alertname: RustPoolFrequentPins
        exp_alerts:
          - exp_labels: { pool: sick, cause: variable, severity: info }
            exp_annotations:
              summary: "sick: PDOs often keep their connection until they are returned, for the cause variable"
      - eval_time: 15m
        alertname: RustPoolClosesForHandOvers
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations:
              summary: "sick: connections close and reopen under host_max more often than they move"
      - eval_time: 15m
        alertname: RustPoolSlowStatements
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations:
              summary: "sick: statements keep passing slow_after; the error log names them"
      - eval_time: 15m
        alertname: RustPoolLoginsFail
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations:
              summary: "sick: logins keep failing; the exceptions or the error log say why"
