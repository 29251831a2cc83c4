# Prometheus alert rules for the bridge. See monitoring.md. Copy this file, and change the times to suit.
groups:
  - name: amlen-mq
    rules:
      - alert: AmlenMqDown
        expr: up{job="amlen-mq"} == 0 or absent(up{job="amlen-mq"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The bridge's metrics cannot be read.
          description: Check that Node-RED is running, and that the job amlen-mq has a valid token.

      - alert: AmlenMqNotStarted
        expr: amlen_mq_health{status="starting"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The flows are stopped, or a rule has not finished starting.
          description: See GET amlen-mq/health, and Node-RED's log.

      # For what has no alert of its own, such as an out-node that no rule uses.
      - alert: AmlenMqFailing
        expr: >-
          amlen_mq_health{status="failing"} == 1
          unless on (job, instance) amlen_mq_rule_state{state=~"waiting|held|invalid"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A part of the bridge is failing.
          description: GET amlen-mq/health names it, with the reason and the cure.

      - alert: AmlenMqRuleStopped
        expr: amlen_mq_rule_state{state=~"held|invalid"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Rule {{ $labels.rule }} is {{ $labels.state }}.
          description: It delivers nothing until someone acts. Its row in the sidebar has the reason and the cure.

      - alert: AmlenMqRuleWaiting
        expr: amlen_mq_rule_state{state="waiting"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Rule {{ $labels.rule }} is waiting.
          description: Its source or destination is down, full or misconfigured. It resumes once that is cured.

      - alert: AmlenMqRuleDegraded
        expr: amlen_mq_rule_state{state="degraded"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: An output of rule {{ $labels.rule }} is down.
          description: Its other outputs take its messages.

      - alert: AmlenMqRulePaused
        expr: amlen_mq_rule_state{state="paused"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} is still paused.
          description: Its backlog grows, and a full source refuses its publishers. Resume it in the sidebar.

      - alert: AmlenMqMessageStuck
        expr: >-
          amlen_mq_rule_oldest_unsettled_age_seconds > 300
          unless on (job, instance, id) amlen_mq_rule_state{state=~"waiting|held"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A message of rule {{ $labels.rule }} has been unsettled for {{ $value | humanizeDuration }}.
          description: It is being retried, or waits in a node of the flow, such as a join.

      - alert: AmlenMqSlow
        expr: histogram_quantile(0.99, rate(amlen_mq_rule_latency_seconds_bucket[5m])) > 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of the messages of rule {{ $labels.rule }} take more than 30 s.
          description: Look at its destination, and at the nodes in its flow.

      - alert: AmlenMqDeadLettered
        expr: increase(amlen_mq_rule_dead_lettered_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} has dead-lettered messages.
          description: The log and each dead letter have the reason.

      # A depth is absent while it cannot be read, which must not look as if the queue had been emptied.
      - alert: AmlenMqDeadLettersWaiting
        expr: last_over_time(amlen_mq_dead_letter_queue_depth[15m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }} on {{ $labels.server }} has a depth of {{ $value }}.'
          description: Cure what made these messages undeliverable, and then replay or discard them.

      - alert: AmlenMqDeadLetterDepthUnknown
        expr: >-
          group by (job, instance, queue, server, server_id) (amlen_mq_rule_dead_letter_queue_info)
          unless on (job, instance, queue, server_id) amlen_mq_dead_letter_queue_depth
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The depth of {{ $labels.queue }} on {{ $labels.server }} cannot be read.
          description: The queue may not exist. The sidebar has the reason under Dead-letter queues.

      - alert: AmlenMqMessagesGivenUp
        expr: increase(amlen_mq_rule_discarded_total[15m]) + increase(amlen_mq_rule_dropped_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} has discarded or dropped messages.
          description: They were not persistent, or an operator discarded them. See the log.

      - alert: AmlenMqSavedMessagesWaiting
        expr: amlen_mq_saved_messages{state="listed"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Saved messages of {{ $labels.owner }} wait for an operator.
          description: Send or discard them in the sidebar.

      - alert: AmlenMqSavedMessagesStuck
        expr: time() - amlen_mq_saved_oldest_timestamp_seconds{state="due"} > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Saved messages of {{ $labels.owner }} are still not delivered after an hour.
          description: See why their owner is not delivering.

      - alert: AmlenMqSavedMessagesNearLimit
        expr: amlen_mq_saved_bytes / amlen_mq_saved_bytes_limit > 0.8
        labels: { severity: warning }
        annotations:
          summary: Saved messages use {{ $value | humanizePercentage }} of their limit.
          description: Send or discard some, or raise amlenMq.maxSavedMiB in settings.js.

      - alert: AmlenMqSavedMessagesOnlyInMemory
        expr: amlen_mq_saved_only_in_memory == 1
        labels: { severity: critical }
        annotations:
          summary: The disk refuses saved messages, and they are lost if Node-RED stops.
          description: Do not restart Node-RED. Free some space, or let it write to its user directory.

      - alert: AmlenMqInDoubt
        expr: amlen_mq_in_doubt_age_seconds > 600
        labels: { severity: critical }
        annotations:
          summary: Work of rule {{ $labels.rule }} stays in doubt on {{ $labels.queue_manager }}.
          description: The sidebar has the reason and the cure under In doubt. An outage ends by itself.

      - alert: AmlenMqGuaranteeLost
        expr: >-
          amlen_mq_rule_delivery{delivery="at-least-once", code!="AT_LEAST_ONCE_CHOSEN"}
          and on (job, instance, id) last_over_time(amlen_mq_rule_delivery{delivery="exactly-once"}[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} is no longer exactly once ({{ $labels.code }}).
          description: Press Why? in its row of the sidebar. This alert ends a day after the change.

      - alert: AmlenMqMessagesWithoutGuarantee
        expr: increase(amlen_mq_rule_at_least_once_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} has delivered messages without exactly once.
          description: They were saved messages, or below QoS 2. Its row in the sidebar says which.

      - alert: AmlenMqMessagesWithoutKey
        expr: increase(amlen_mq_rule_keyless_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Messages of rule {{ $labels.rule }} lack their idempotency key.
          description: They were delivered with no check for repeats.

      - alert: AmlenMqLeftoverSubscriptions
        expr: amlen_mq_leftover_subscriptions > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Nothing reads some durable subscriptions.
          description: Once full, they block their publishers. Save and remove them in the sidebar.

      - alert: AmlenMqDefinitionBroken
        expr: amlen_mq_definition_state{state=~"blocked|faulty"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.object }} on {{ $labels.queue_manager }} is {{ $labels.state }}.'
          description: The sidebar has the reason under Topics and aliases.
