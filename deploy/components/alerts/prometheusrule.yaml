# Each alert keeps the target's labels, so it names the process. Without the
# Prometheus Operator, this command makes a file for rule_files:
#   sed '1,/^spec:/d' prometheusrule.yaml > headway-alerts.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: headway
spec:
  groups:
    - name: headway
      rules:
        - alert: HeadwayLeaseSlow
          expr: histogram_quantile(0.9, rate(headway_lease_latency_seconds_bucket[5m])) > 2
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: Requests for the leader's lease take over 2 s.
            description: Leader election usually gives up after 10 s. If the critical lane has no queue, the delay is in the server or the network; deploy/components/flowschema takes the lease out of the server's bulk queues.
        - alert: HeadwayCriticalRequestsFailing
          expr: sum without (outcome) (increase(headway_requests_total{class="critical", outcome!~"served|superseded"}[5m])) > 2
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: Lease or Node status requests are failing.
            description: Leadership or a Node's readiness is at risk. The outcome label of headway_requests_total says who stopped them.
        - alert: HeadwayRequestsDropped
          expr: sum without (class) (rate(headway_requests_total{class!="background", outcome=~"throttled|shed"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Callers keep getting throttle errors.
            description: With outcome throttled, the server's rejections outlasted the retries. With shed, the queue was full or a rule's maxWait passed.
        - alert: HeadwayServerRejecting
          expr: sum without (class) (rate(headway_rejections_total[5m])) / sum without (class) (rate(headway_attempts_total[5m])) > 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The server rejects over a tenth of all attempts.
            description: Another client may be using up the server or the quota. headway_operation_rejections_total says which operations are turned away.
        - alert: HeadwayServerSlow
          expr: histogram_quantile(0.9, rate(headway_wire_latency_seconds_bucket{operation!~"(list|watch|deletecollection) .*"}[5m])) > 2
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The server takes over 2 s to answer a tenth of an operation's requests.
            description: This leaves out the time in Headway's queue. If only one operation is slow, look at its webhooks. If all are, look at the server and the network.
        - alert: HeadwayQueueStuck
          expr: headway_queue_longest_wait_seconds > 60
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Requests keep waiting for over a minute.
            description: The program asks for more than the server or a ceiling allows. The debug page says who is waiting and why.
        - alert: HeadwayQueueNearlyFull
          expr: sum without (host, lane) (headway_queue_length) / headway_queue_capacity > 0.8
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: The queue is over 80% full.
            description: Past the policy's maxQueue, requests are shed, the lowest class first.
        - alert: HeadwayPaused
          expr: max_over_time(headway_paused_operations[2m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Operations keep being paused.
            description: A quota is spent, or the server rejects every request. The debug page names the cause.
        - alert: HeadwayHotLoop
          expr: rate(headway_waste_total{kind="hot_loop"}[5m]) > 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The program keeps rewriting an object, and makes no progress.
            description: A controller triggers itself, or two fight over a field. Search the log for "hot loop", which names the object, the fields, the line and the other field manager.
        - alert: HeadwayCacheStale
          expr: headway_cache_age_seconds > 1800 or headway_cache_listed == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A cache has had no complete listing for a long time.
            description: Its listings are failing, or nothing reads it. Without a listing it answers "unknown" for what it doesn't hold.
        - alert: HeadwayGuardBrake
          expr: increase(headway_guard_refusals_total{reason=~"brake|contradicted"}[10m]) > 0
          labels: {severity: warning}
          annotations:
            summary: The guard is keeping Nodes that the cloud provider calls gone.
            description: With reason brake, too many vanished at once. With contradicted, a direct check found the instance. Look at the cloud before the Nodes are deleted.
        - alert: HeadwayGuardStuck
          expr: increase(headway_guard_refusals_total{reason="stuck"}[10m]) > 0
          labels: {severity: warning}
          annotations:
            summary: For over 15 minutes the guard has been unable to tell whether a Node's instance is gone.
            description: The Node is kept, and may be dead. The controller's log names it, and the read or check that is failing. Fix that, or delete the Node by hand.
