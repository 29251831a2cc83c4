# Run by hand after a change to the alert rules: promtool test rules test/metrics/alerts.promtool.yml
rule_files: [../../docs/alerts.yml]
tests:
  - name: a healthy bridge
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_state{rule="Orders",id="r",state="running"}', values: '1x60' }
      - { series: 'amlen_mq_rule_state{rule="Orders",id="r",state="held"}', values: '0x60' }
      - { series: 'amlen_mq_health{status="failing"}', values: '0x60' }
      - {
          series: 'amlen_mq_dead_letter_queue_depth{queue="DEAD",server="QM1",server_id="qm"}',
          values: '0x60',
        }
      - {
          series: 'amlen_mq_rule_dead_letter_queue_info{rule="Orders",id="r",queue="DEAD",server="QM1",server_id="qm"}',
          values: '1x60',
        }
      - { series: 'amlen_mq_rule_dead_lettered_total{rule="Orders",id="r"}', values: '7x60' }
      - {
          series: 'amlen_mq_rule_delivery{rule="Orders",id="r",delivery="at-least-once",code="NO_STATE_QUEUE"}',
          values: '1x60',
        }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a job that is down, or missing
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="AmlenMqDown"}', value: 1 }

  - name: stopped flows
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_health{status="starting"}', values: '1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="AmlenMqNotStarted"}', value: 1 }

  - name: a held rule, which raises one alert only
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_state{rule="Orders",id="r",state="held"}', values: '1x60' }
      - { series: 'amlen_mq_health{status="failing"}', values: '1x60' }
      - { series: 'amlen_mq_rule_oldest_unsettled_age_seconds{rule="Orders",id="r"}', values: '0+60x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="AmlenMqRuleStopped"}', value: 1 }

  - name: a failure that is not of a rule
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_health{status="failing"}', values: '1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="AmlenMqFailing"}', value: 1 }

  - name: an outage, a lost output and a pause
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_state{rule="Orders",id="r",state="waiting"}', values: '1x60' }
      - { series: 'amlen_mq_rule_state{id="d",state="degraded"}', values: '1x60' }
      - { series: 'amlen_mq_rule_state{id="p",state="paused"}', values: '1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="AmlenMqRuleDegraded"}', value: 1 }
          - { labels: '{alertname="AmlenMqRuleWaiting"}', value: 1 }
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - { labels: '{alertname="AmlenMqRuleDegraded"}', value: 1 }
          - { labels: '{alertname="AmlenMqRulePaused"}', value: 1 }
          - { labels: '{alertname="AmlenMqRuleWaiting"}', value: 1 }

  - name: a message that is stuck in the flow
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_state{rule="Orders",id="r",state="retrying"}', values: '1x60' }
      - { series: 'amlen_mq_rule_oldest_unsettled_age_seconds{rule="Orders",id="r"}', values: '0+60x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="AmlenMqMessageStuck"}', value: 1 }

  - name: slow messages
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_latency_seconds_bucket{rule="Orders",id="r",le="30"}', values: '0+90x60' }
      - { series: 'amlen_mq_rule_latency_seconds_bucket{rule="Orders",id="r",le="60"}', values: '0+100x60' }
      - { series: 'amlen_mq_rule_latency_seconds_bucket{rule="Orders",id="r",le="+Inf"}', values: '0+100x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="AmlenMqSlow"}', value: 1 }

  - name: dead letters that wait, through a gap in their depth, until they are replayed
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_dead_lettered_total{rule="Orders",id="r"}', values: '0 0 2x60' }
      - {
          series: 'amlen_mq_dead_letter_queue_depth{queue="DEAD",server="QM1",server_id="qm"}',
          values: '0 0 2x18 stale _x5 0x30',
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="AmlenMqDeadLettered"}', value: 1 }
      - expr: *firing
        eval_time: 24m
        exp_samples:
          - { labels: '{alertname="AmlenMqDeadLettersWaiting"}', value: 1 }
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a depth that cannot be read
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - {
          series: 'amlen_mq_rule_dead_letter_queue_info{rule="Orders",id="r",queue="DEAD",server="QM1",server_id="qm"}',
          values: '1x60',
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - { labels: '{alertname="AmlenMqDeadLetterDepthUnknown"}', value: 1 }

  - name: saved messages
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_saved_messages{state="listed"}', values: '3x90' }
      - { series: 'amlen_mq_saved_oldest_timestamp_seconds{state="due"}', values: '0x90' }
      - { series: 'amlen_mq_saved_bytes', values: '10x30 90x60' }
      - { series: 'amlen_mq_saved_bytes_limit', values: '100x90' }
      - { series: 'amlen_mq_saved_only_in_memory', values: '0x30 1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="AmlenMqSavedMessagesWaiting"}', value: 1 }
      - expr: *firing
        eval_time: 67m
        exp_samples:
          - { labels: '{alertname="AmlenMqSavedMessagesNearLimit"}', value: 1 }
          - { labels: '{alertname="AmlenMqSavedMessagesOnlyInMemory"}', value: 1 }
          - { labels: '{alertname="AmlenMqSavedMessagesStuck"}', value: 1 }
          - { labels: '{alertname="AmlenMqSavedMessagesWaiting"}', value: 1 }

  - name: messages given up, or delivered without a guarantee
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_discarded_total{rule="Orders",id="r"}', values: '0x60' }
      - { series: 'amlen_mq_rule_dropped_total{rule="Orders",id="r"}', values: '0x5 1x60' }
      - { series: 'amlen_mq_rule_at_least_once_total{rule="Orders",id="r"}', values: '0x5 1x60' }
      - { series: 'amlen_mq_rule_keyless_total{rule="Orders",id="r"}', values: '0x5 1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="AmlenMqMessagesGivenUp"}', value: 1 }
          - { labels: '{alertname="AmlenMqMessagesWithoutGuarantee"}', value: 1 }
          - { labels: '{alertname="AmlenMqMessagesWithoutKey"}', value: 1 }
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a guarantee that is lost, and one that is given up
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_rule_delivery{id="a",delivery="exactly-once"}', values: '1x5 stale' }
      - { series: 'amlen_mq_rule_delivery{id="b",delivery="exactly-once"}', values: '1x5 stale' }
      - {
          series: 'amlen_mq_rule_delivery{id="a",delivery="at-least-once",code="NO_STATE_QUEUE"}',
          values: '_x6 1x60',
        }
      - {
          series: 'amlen_mq_rule_delivery{id="b",delivery="at-least-once",code="AT_LEAST_ONCE_CHOSEN"}',
          values: '_x6 1x60',
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="AmlenMqGuaranteeLost"}', value: 1 }

  - name: doubts, leftovers and definitions
    interval: 1m
    input_series:
      - { series: 'up{job="amlen-mq"}', values: '1x90' }
      - { series: 'amlen_mq_in_doubt_age_seconds{rule="Orders",id="r"}', values: '0+60x60' }
      - { series: 'amlen_mq_leftover_subscriptions', values: '1x60' }
      - { series: 'amlen_mq_definition_state{state="blocked"}', values: '1x60' }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="AmlenMqDefinitionBroken"}', value: 1 }
          - { labels: '{alertname="AmlenMqInDoubt"}', value: 1 }
          - { labels: '{alertname="AmlenMqLeftoverSubscriptions"}', value: 1 }
