# Prometheus rules for processes that are scraped as the job `tailrace`.
groups:
  - name: tailrace
    rules:
      # An average, since a process that keeps failing and being restarted answers now and then.
      - alert: TailraceDown
        expr: avg_over_time(up{job="tailrace"}[5m]) < 0.6
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer. The last line of its log has the cause." }
      - alert: TailraceNoWriter
        expr: min by (pipeline, sink) (tailrace_state{state="standby"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Every process that could write {{ $labels.sink }} is standing by." }
      - alert: TailraceBehind
        expr: tailrace_lag_seconds > tailrace_lag_allowed_seconds
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind its source." }
      - alert: TailraceRetrying
        expr: tailrace_state{state="retrying"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps failing. Its status page has the error." }
      - alert: TailraceTableBlocked
        expr: tailrace_table_phase{phase="blocked"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          { summary: "{{ $labels.schema }}.{{ $labels.table }} is not captured. The status page has the fix." }
      - alert: TailraceTableStale
        expr: tailrace_table_phase{phase="stale"} == 1
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.schema }}.{{ $labels.table }} is frozen until its new copy is in." }
      - alert: TailraceTableDiffers
        expr: tailrace_table_differing_rows > 0
        labels: { severity: warning }
        annotations:
          { summary: "{{ $labels.schema }}.{{ $labels.table }} differs from the source. Run verify --repair." }
      - alert: TailraceLogPilingUp
        expr: tailrace_source_retained_bytes > 10e9
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The source keeps {{ $value | humanize }}B of log for {{ $labels.instance }}." }
