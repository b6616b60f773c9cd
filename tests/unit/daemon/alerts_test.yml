rule_files: [../../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'memwarden_node_short{instance="brief"}', values: 0 1 1 0 0 0 0 0}
      - {series: 'memwarden_node_short{instance="lasting"}', values: 0 1 1 1 1 1 1 1}
      - {series: 'memwarden_holds_missed_total{instance="lasting"}', values: 0 0 0 1 1 1 1 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="MemwardenNodeShort", instance="lasting"}', value: 1}
          - {labels: '{alertname="MemwardenHoldsFail", instance="lasting"}', value: 1}
  - interval: 4m
    input_series:
      - {series: 'memwarden_slots_unmonitored{instance="brief"}', values: 0 0 0 0 1 1}
      - {series: 'memwarden_slots_unmonitored{instance="lasting"}', values: 1 1 1 1 1 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MemwardenSlotsUnmonitored", instance="lasting"}', value: 1}
