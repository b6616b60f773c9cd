# Prometheus alert rules for the metrics that memwarden writes for node_exporter's textfile collector.
groups:
  - name: memwarden
    rules:
      - alert: MemwardenSilent
        expr: time() - memwarden_last_update_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "memwarden on {{ $labels.instance }} has stopped writing its metrics"
      - alert: MemwardenNotEnforcing
        expr: memwarden_enforcing == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "memwarden on {{ $labels.instance }} only observes; run memwarden doctor there"
      - alert: MemwardenNodeShort
        expr: memwarden_node_short == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stays short of memory; the memwarden log names what uses it"
      - alert: MemwardenUnaccountedMemory
        expr: memwarden_node_unaccounted_bytes > 0.1 * memwarden_node_memory_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the memory of {{ $labels.instance }} is charged to no cgroup"
      - alert: MemwardenManyHolds
        expr: sum without (cause) (increase(memwarden_jobs_ended_total[1h])) > 50
        labels: {severity: warning}
        annotations:
          summary: "memwarden on {{ $labels.instance }} ended over 50 jobs in an hour"
      - alert: MemwardenHoldsFail
        expr: increase(memwarden_holds_missed_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "HTCondor on {{ $labels.instance }} did not act on a hold"
      - alert: MemwardenJobUnkillable
        expr: increase(memwarden_jobs_stuck_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} outlived SIGKILL"
      - alert: MemwardenRecordFails
        expr: memwarden_record_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "memwarden on {{ $labels.instance }} cannot write its record"
      - alert: MemwardenSlotsUnmonitored
        expr: memwarden_slots_unmonitored > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A busy slot on {{ $labels.instance }} has no matching cgroup; run memwarden doctor there"
