# Prometheus alerts for `rdt-trace serve --listen`. The thresholds are starting points.
groups:
  - name: rdt-trace
    rules:
      - alert: RdtNoisyNeighbour
        # For each second that the victim runs, it waits a fifth of a second behind this one culprit.
        # The last part leaves out victims that hardly run.
        expr: >-
          sum without (cause) (rate(rdt_wait_seconds_total{cause="neighbour",by!="(other)",by!="[rdt-trace]"}[5m]))
          / ignoring (by) group_left sum without (l3, package) (rate(rdt_enabled_seconds_total[5m])) > 0.2
          and ignoring (by) sum without (l3, package) (rate(rdt_enabled_seconds_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.monitor }} is {{ humanizePercentage $value }} slower, because it waits for a CPU behind
            {{ $labels.by }} on {{ or $labels.node $labels.instance }}
          # Run this on that node. It names the quarter of an hour before the alert, whenever it is read.
          command: >-
            {{ define "clock" }}{{ query . | first | value | humanizeTimestamp | reReplaceAll `^(\S+) (\d+:\d+:\d+).*` "${1}T${2}Z" }}{{ end -}}
            rdt-trace why --from {{ template "clock" "vector(time() - 900)" }} --to {{ template "clock" "vector(time())" }}
            -- '{{ reReplaceAll "'" `'\''` $labels.monitor }}'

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
          rdt_l3_largest_holder_bytes > on (job, instance, l3) group_left 0.8 * rdt_l3_size_bytes
          and on (job, instance, l3) avg_over_time(rdt_l3_busy_monitors[5m]) > 1.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.monitor }} holds over 80% of L3 {{ $labels.l3 }}, which others use"
