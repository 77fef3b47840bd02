groups:
  - name: rustpool
    rules:
      - alert: RustPoolSlowWaits
        expr: histogram_quantile(0.99, rate(rustpool_wait_seconds_bucket[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }}: one borrower in a hundred waits over 100 ms for a connection"

      - alert: RustPoolBrokenConnections
        expr: rate(rustpool_broken_total[5m]) / rate(rustpool_acquired_total[5m]) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }}: over 1% of borrowings meet a broken connection"

      - alert: RustPoolSaturated
        expr: min_over_time(rustpool_waiters[2m]) > 0 or rate(rustpool_timeouts_total[2m]) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.pool }}: callers keep queueing or timing out; raise $max or host_max, or hold less"

      - alert: RustPoolFrequentResets
        expr: >
          rate(rustpool_reset_causes_total{cause!="always"}[10m])
            / ignoring (cause) group_left rate(rustpool_acquired_total[10m]) > 0.5
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.pool }}: over half of the borrowings end in a reset, for the cause {{ $labels.cause }}"

      - alert: RustPoolLongPins
        expr: min_over_time(rustpool_pinned_connections[5m]) > sum without (state) (rustpool_connections) / 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }}: over half of the connections stay pinned; see RustPool::connections()"

      - alert: RustPoolFrequentPins
        expr: >
          rate(rustpool_pins_total{cause=~"variable|temporary_table|statement|connection_id"}[10m])
            / ignoring (cause) group_left rate(rustpool_acquired_total[10m]) > 0.1
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.pool }}: PDOs often keep their connection until they are returned, for the cause {{ $labels.cause }}"

      - alert: RustPoolClosesForHandOvers
        expr: >
          rate(rustpool_closed_total{reason="host_max"}[5m])
            > ignoring (reason) (rate(rustpool_hand_overs_total[5m]) + 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }}: connections close and reopen under host_max more often than they move"

      - alert: RustPoolSlowStatements
        expr: rate(rustpool_slow_statements_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }}: statements keep passing slow_after; the error log names them"

      - alert: RustPoolLoginsFail
        expr: rate(rustpool_connect_errors_total[2m]) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.pool }}: logins keep failing; the exceptions or the error log say why"
