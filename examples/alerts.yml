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
