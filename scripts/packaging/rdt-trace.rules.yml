# Prometheus alerts for `rdt-trace serve --listen`. The thresholds are starting points.
groups:
  - name: rdt-trace
    rules:
      - alert: RdtSamplingStalled
        expr: increase(rdt_intervals_total[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "rdt-trace on {{ $labels.instance }} has stopped sampling; see its log"

      - alert: RdtRmidsExhausted
        expr: rdt_rmids_used >= rdt_rmids or rdt_monitors_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "RMIDs are short on {{ $labels.instance }}; rdt-trace status shows who has them"

      - alert: RdtPatternUnmatched
        expr: rdt_pattern_unmatched
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pattern }} matches nothing on {{ $labels.instance }}"

      - alert: RdtNameUnreadable
        # The second part catches the first event, which creates the series.
        expr: >-
          increase(rdt_events_total{kind="name-unreadable"}[1h]) > 0
          or (rdt_events_total{kind="name-unreadable"} unless rdt_events_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "rdt-trace on {{ $labels.instance }} cannot read a pod's or container's name; see its log"

      - alert: RdtWrittenBehindKernel
        # The second part catches the first write, which creates the series.
        expr: >-
          increase(rdt_events_total{kind="msr-write"}[10m]) > 0
          or (rdt_events_total{kind="msr-write"} unless rdt_events_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "Something on {{ $labels.instance }} sets RMIDs directly; run rdt-trace audit"

      - alert: RdtCounterGaps
        expr: rate(rdt_mbm_total_gap_seconds_total{monitor!="(other)"}[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Traffic of {{ $labels.monitor }} is unknown or unbounded most of the time"

      - alert: RdtMostlyEstimated
        expr: >-
          sum without (l3, package) (rate(rdt_mbm_total_low_bytes_total{monitor!="(other)"}[5m]))
          < 0.25 * sum without (l3, package) (rate(rdt_mbm_total_bytes_total[5m]))
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Under a quarter of the traffic of {{ $labels.monitor }} is measured; --pin it"

      - alert: RdtCacheHog
        # One monitor certainly holds most of an L3 while another is busy there.
        expr: >-
          rdt_llc_occupancy_low_bytes{monitor!="(other)"}
          > on (job, instance, l3) group_left 0.8 * rdt_l3_size_bytes
          and on (job, instance, l3)
          count by (job, instance, l3) (rate(rdt_enabled_seconds_total[5m]) > 0.5) > 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.monitor }} holds over 80% of L3 {{ $labels.l3 }}, which others use"
