# Each alert fires for the sick instance or monitor, and not for the healthy one beside it.
rule_files: [../../scripts/packaging/rdt-trace.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rdt_intervals_total{instance="sick"}', values: "60+0x40"}
      - {series: 'rdt_intervals_total{instance="well"}', values: "60+60x40"}
      - {series: 'rdt_rmids{instance="sick"}', values: "32+0x40"}
      - {series: 'rdt_rmids{instance="well"}', values: "32+0x40"}
      - {series: 'rdt_rmids_used{instance="sick"}', values: "32+0x40"}
      - {series: 'rdt_rmids_used{instance="well"}', values: "28+0x40"}
      - {series: 'rdt_monitors_waiting{instance="capped"}', values: "4+0x40"}
      - {series: 'rdt_monitors_waiting{instance="well"}', values: "0+0x40"}
      - {series: 'rdt_pattern_unmatched{instance="sick",pattern="--unit rediss"}', values: "1+0x40"}
      - {series: 'rdt_events_total{instance="sick",kind="msr-write"}', values: "_x12 1+0x17 2+0x9"}
      - {series: 'rdt_events_total{instance="well",kind="parked"}', values: "0+9x40"}
    alert_rule_test:
      - alertname: RdtSamplingStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: rdt-trace on sick has stopped sampling; see its log}
      - alertname: RdtRmidsExhausted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: RMIDs are short on sick; rdt-trace status shows who has them}
          - exp_labels: {severity: warning, instance: capped}
            exp_annotations: {summary: RMIDs are short on capped; rdt-trace status shows who has them}
      - alertname: RdtPatternUnmatched
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick, pattern: --unit rediss}
            exp_annotations: {summary: --unit rediss matches nothing on sick}
      - alertname: RdtWrittenBehindKernel
        eval_time: 13m
        exp_alerts: &written
          - exp_labels: {severity: warning, instance: sick, kind: msr-write}
            exp_annotations: {summary: Something on sick sets RMIDs directly; run rdt-trace audit}
      - {alertname: RdtWrittenBehindKernel, eval_time: 28m, exp_alerts: []}
      - {alertname: RdtWrittenBehindKernel, eval_time: 32m, exp_alerts: *written}

  - interval: 1m
    input_series:
      - {series: 'rdt_mbm_total_gap_seconds_total{monitor="sick",l3="0"}', values: "0+60x40"}
      - {series: 'rdt_mbm_total_gap_seconds_total{monitor="well",l3="0"}', values: "0 1+0x39"}
      - {series: 'rdt_mbm_total_bytes_total{monitor="sick",l3="0"}', values: "0+1000x40"}
      - {series: 'rdt_mbm_total_bytes_total{monitor="well",l3="0"}', values: "0+1000x40"}
      - {series: 'rdt_mbm_total_low_bytes_total{monitor="sick",l3="0"}', values: "0+100x40"}
      - {series: 'rdt_mbm_total_low_bytes_total{monitor="well",l3="0"}', values: "0+1000x40"}
      - {series: 'rdt_mbm_total_bytes_total{monitor="(other)",l3="0"}', values: "0+1000x40"}
      - {series: 'rdt_mbm_total_low_bytes_total{monitor="(other)",l3="0"}', values: "0+0x40"}
    alert_rule_test:
      - alertname: RdtCounterGaps
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: sick, l3: "0"}
            exp_annotations: {summary: Traffic of sick is unknown or unbounded most of the time}
      - alertname: RdtMostlyEstimated
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: info, monitor: sick}
            exp_annotations: {summary: Under a quarter of the traffic of sick is measured; --pin it}

  - interval: 1m
    input_series:
      - {series: 'rdt_l3_size_bytes{l3="0"}', values: "100+0x40"}
      - {series: 'rdt_l3_size_bytes{l3="1"}', values: "100+0x40"}
      - {series: 'rdt_l3_largest_holder_bytes{monitor="hog",l3="0"}', values: "90+0x40"}
      - {series: 'rdt_l3_largest_holder_bytes{monitor="alone",l3="1"}', values: "99+0x40"}
      - {series: 'rdt_l3_busy_monitors{l3="0"}', values: "2+0x40"}
      - {series: 'rdt_l3_busy_monitors{l3="1"}', values: "1+0x40"}
    alert_rule_test:
      - alertname: RdtCacheHog
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: info, monitor: hog, l3: "0"}
            exp_annotations: {summary: "hog holds over 80% of L3 0, which others use"}

  # Behind a PodMonitor, the machine's series have the labels of rdt-trace's own pod, and a monitor's
  # series have those of the pod that it measures. The rules that join the two must still match.
  - interval: 1m
    input_series:
      - series: 'rdt_l3_size_bytes{instance="a",l3="0",namespace="mon",pod="rdt",container="rdt"}'
        values: "100+0x70"
      - series: 'rdt_events_total{instance="a",kind="name-unreadable",namespace="mon",pod="rdt",container="rdt"}'
        values: "3+0x70"
      - series: 'rdt_l3_largest_holder_bytes{instance="a",l3="0",monitor="shop/hog",namespace="shop",pod="hog"}'
        values: "90+0x70"
      - series: 'rdt_l3_busy_monitors{instance="a",l3="0",namespace="mon",pod="rdt",container="rdt"}'
        values: "2+0x70"
    alert_rule_test:
      - alertname: RdtCacheHog
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: info, instance: a, l3: "0", monitor: shop/hog, namespace: shop, pod: hog}
            exp_annotations: {summary: "shop/hog holds over 80% of L3 0, which others use"}
      - alertname: RdtNameUnreadable
        eval_time: 1m
        exp_alerts:
          - exp_labels:
              {severity: warning, instance: a, kind: name-unreadable, namespace: mon, pod: rdt, container: rdt}
            exp_annotations: {summary: "rdt-trace on a cannot read a pod's or container's name; see its log"}
      - {alertname: RdtNameUnreadable, eval_time: 65m, exp_alerts: []}

  # One victim has series for each L3, and another their sum. The rest are not harmed by a neighbour.
  - interval: 1m
    input_series:
      - {series: 'rdt_enabled_seconds_total{node="n1",monitor="shop/web",l3="0",package="0"}', values: "0+15x40"}
      - {series: 'rdt_enabled_seconds_total{node="n1",monitor="shop/web",l3="1",package="0"}', values: "0+15x40"}
      - {series: 'rdt_wait_seconds_total{node="n1",monitor="shop/web",cause="neighbour",by="etl/hog"}', values: "0+15x40"}
      - {series: 'rdt_wait_seconds_total{node="n1",monitor="shop/web",cause="neighbour",by="small"}', values: "0+1x40"}
      - {series: 'rdt_wait_seconds_total{node="n1",monitor="shop/web",cause="neighbour",by="(other)"}', values: "0+15x40"}
      - {series: 'rdt_wait_seconds_total{node="n1",monitor="shop/web",cause="quota",by="shop/web"}', values: "0+15x40"}
      - {series: "rdt_enabled_seconds_total{instance=\"b\",monitor=\"a'; $(id)\"}", values: "0+10x40"}
      - series: "rdt_wait_seconds_total{instance=\"b\",monitor=\"a'; $(id)\",cause=\"neighbour\",by=\"[cc1]\"}"
        values: "0+30x40"
      - {series: 'rdt_enabled_seconds_total{monitor="idle"}', values: "0+0.1x40"}
      - {series: 'rdt_wait_seconds_total{monitor="idle",cause="neighbour",by="etl/hog"}', values: "0+0.1x40"}
    alert_rule_test:
      - alertname: RdtNoisyNeighbour
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: n1, monitor: shop/web, by: etl/hog}
            exp_annotations:
              summary: shop/web is 50% slower, because it waits for a CPU behind etl/hog on n1
              command: rdt-trace why --from 1970-01-01T00:05:00Z --to 1970-01-01T00:20:00Z -- 'shop/web'
          - exp_labels: {severity: warning, instance: b, monitor: "a'; $(id)", by: "[cc1]"}
            exp_annotations:
              summary: a'; $(id) is 300% slower, because it waits for a CPU behind [cc1] on b
              command: rdt-trace why --from 1970-01-01T00:05:00Z --to 1970-01-01T00:20:00Z -- 'a'\''; $(id)'
