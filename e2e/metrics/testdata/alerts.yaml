# Every alert fires for the sick process, and none for the busy but healthy one.
rule_files: [rules.yaml] # the spec of the PrometheusRule in deploy/
tests:
  - interval: 1m
    input_series:
      - {series: 'headway_lease_latency_seconds_bucket{instance="healthy", le="2"}', values: 0+30x40}
      - {series: 'headway_lease_latency_seconds_bucket{instance="healthy", le="5"}', values: 0+30x40}
      - {series: 'headway_lease_latency_seconds_bucket{instance="healthy", le="+Inf"}', values: 0+30x40}
      - {series: 'headway_requests_total{instance="healthy", class="critical", outcome="served"}', values: 0+30x40}
      - {series: 'headway_requests_total{instance="healthy", class="critical", outcome="canceled"}', values: 0+0x40}
      - {series: 'headway_requests_total{instance="healthy", class="normal", outcome="shed"}', values: 0+0x40}
      - {series: 'headway_attempts_total{instance="healthy", class="normal"}', values: 0+100x40}
      - {series: 'headway_rejections_total{instance="healthy", class="normal"}', values: 0+2x40}
      - {series: 'headway_queue_longest_wait_seconds{instance="healthy", host="a", lane="main"}', values: 5+0x40}
      - {series: 'headway_queue_length{instance="healthy", host="a", lane="main"}', values: 10+0x40}
      - {series: 'headway_queue_capacity{instance="healthy"}', values: 100+0x40}
      - {series: 'headway_paused_operations{instance="healthy", host="a", lane="main"}', values: 0+0x40}
      - {series: 'headway_cache_age_seconds{instance="healthy", cache="vms"}', values: 30+0x40}
      - {series: 'headway_cache_listed{instance="healthy", cache="vms"}', values: 1+0x40}
      - {series: 'headway_guard_refusals_total{instance="healthy", reason="grace"}', values: 0+1x40}
      - {series: 'headway_guard_refusals_total{instance="healthy", reason="brake"}', values: 0+0x40}
      - {series: 'headway_guard_refusals_total{instance="healthy", reason="unconfirmed"}', values: 0+1x40}
      - {series: 'headway_guard_refusals_total{instance="healthy", reason="stuck"}', values: 0+0x40}
      - {series: 'headway_lease_latency_seconds_bucket{instance="sick", le="2"}', values: 0+0x40}
      - {series: 'headway_lease_latency_seconds_bucket{instance="sick", le="5"}', values: 0+30x40}
      - {series: 'headway_lease_latency_seconds_bucket{instance="sick", le="+Inf"}', values: 0+30x40}
      - {series: 'headway_requests_total{instance="sick", class="critical", outcome="served"}', values: 0+30x40}
      - {series: 'headway_requests_total{instance="sick", class="critical", outcome="canceled"}', values: 0+1x40}
      - {series: 'headway_requests_total{instance="sick", class="normal", outcome="shed"}', values: 0+1x40}
      - {series: 'headway_attempts_total{instance="sick", class="normal"}', values: 0+100x40}
      - {series: 'headway_rejections_total{instance="sick", class="normal"}', values: 0+30x40}
      - {series: 'headway_queue_longest_wait_seconds{instance="sick", host="a", lane="main"}', values: 90+0x40}
      - {series: 'headway_queue_length{instance="sick", host="a", lane="main"}', values: 90+0x40}
      - {series: 'headway_queue_capacity{instance="sick"}', values: 100+0x40}
      - {series: 'headway_paused_operations{instance="sick", host="a", lane="main"}', values: 1+0x40}
      - {series: 'headway_cache_age_seconds{instance="sick", cache="vms"}', values: 1800+60x40}
      - {series: 'headway_cache_listed{instance="sick", cache="vms"}', values: 1+0x40}
      - {series: 'headway_guard_refusals_total{instance="sick", reason="grace"}', values: 0+1x40}
      - {series: 'headway_guard_refusals_total{instance="sick", reason="brake"}', values: 0+1x40}
      - {series: 'headway_guard_refusals_total{instance="sick", reason="stuck"}', values: 0+1x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="get pods", le="2"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="get pods", le="5"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="get pods", le="+Inf"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="list pods", le="2"}', values: 0+0x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="list pods", le="5"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="healthy", operation="list pods", le="+Inf"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="sick", operation="get pods", le="2"}', values: 0+0x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="sick", operation="get pods", le="5"}', values: 0+30x40}
      - {series: 'headway_wire_latency_seconds_bucket{instance="sick", operation="get pods", le="+Inf"}', values: 0+30x40}
      - {series: 'headway_waste_total{instance="healthy", operation="update pods", kind="unchanged_write"}', values: 0+300x40}
      - {series: 'headway_waste_total{instance="healthy", operation="update pods", kind="hot_loop"}', values: 0+300x2 600+0x37}
      - {series: 'headway_waste_total{instance="sick", operation="update pods", kind="hot_loop"}', values: 0+300x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HeadwayLeaseSlow", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayCriticalRequestsFailing", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayRequestsDropped", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayServerRejecting", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayServerSlow", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayQueueStuck", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayQueueNearlyFull", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayPaused", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayHotLoop", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayCacheStale", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayGuardBrake", instance="sick"}', value: 1}
          - {labels: '{alertname="HeadwayGuardStuck", instance="sick"}', value: 1}
