# promtool test rules alerts_test.yml. In each test the job "well" must stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a standby does not count as an owner, and a job that has vanished is missed
    interval: 1m
    input_series:
      - {series: 'streamenc_shards{job="well", instance="a"}', values: 1x20}
      - {series: 'streamenc_shards{job="well", instance="b"}', values: 1x20}
      - {series: 'streamenc_shards_running{job="well", instance="a"}', values: 1x8 0x11}
      - {series: 'streamenc_shards_running{job="well", instance="b"}', values: 0x9 1x10}
      - {series: 'streamenc_shards{job="half", instance="a"}', values: 2x20}
      - {series: 'streamenc_shards_running{job="half", instance="a"}', values: 1x20}
      - {series: 'streamenc_shards{job="gone", instance="a"}', values: 1x3 stale}
      - {series: 'streamenc_shards_running{job="gone", instance="a"}', values: 1x3 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamencShardNotRunning}
      - eval_time: 10m
        alertname: StreamencShardNotRunning
        exp_alerts:
          - exp_labels: {job: half, severity: critical}
            exp_annotations:
              summary: half has a shard that no instance runs
              action: &logs Read the instances' logs, then run streamenc status and streamenc check.
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: gone has a shard that no instance runs, action: *logs}

  - name: gauges that stand still
    interval: 1m
    input_series:
      - {series: 'streamenc_heartbeat_timestamp_seconds{job="well", shard="0"}', values: 0+60x10}
      - {series: 'streamenc_heartbeat_timestamp_seconds{job="risk", shard="0"}', values: 0+60x4 240x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamencStalled}
      - eval_time: 8m
        alertname: StreamencStalled
        exp_alerts:
          - exp_labels: {job: risk, shard: "0", severity: critical}
            exp_annotations:
              summary: risk shard 0 is stuck in a step or in recovery
              action: Its log names the server that it waits for. Nothing is lost meanwhile.

  - name: lag adds up over partitions, and a burst is let pass
    interval: 1m
    input_series:
      - {series: 'streamenc_lag_offsets{job="well", topic="in", partition="0"}', values: 0x8 90000x5 0x5}
      - {series: 'streamenc_lag_offsets{job="risk", topic="in", partition="0"}', values: 6000x20}
      - {series: 'streamenc_lag_offsets{job="risk", topic="in", partition="1"}', values: 6000x20}
    alert_rule_test:
      - eval_time: 14m
        alertname: StreamencLagging
        exp_alerts:
          - exp_labels: {job: risk, topic: in, severity: warning}
            exp_annotations:
              summary: risk is 12k offsets behind on in
              action: If the lag is not falling, give the pipeline more CPU, or shards.

  - name: a stale checkpoint
    interval: 1m
    input_series:
      - {series: 'streamenc_checkpoint_age_seconds{job="well", shard="0"}', values: 4x10}
      - {series: 'streamenc_checkpoint_age_seconds{job="risk", shard="0"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamencCheckpointStale}
      - eval_time: 9m
        alertname: StreamencCheckpointStale
        exp_alerts:
          - exp_labels: {job: risk, shard: "0", severity: warning}
            exp_annotations:
              summary: risk shard 0 has not checkpointed for over 5 minutes
              action: The log says whether Redis or state.store fails. Restore it before Kafka's retention takes the input since the last checkpoint.

  - name: files are behind only if they hold the checkpoint up
    interval: 1m
    input_series:
      - {series: 'streamenc_files_pending_bytes{job="well", shard="0"}', values: 1048576x10}
      - {series: 'streamenc_checkpoint_age_seconds{job="well", shard="0"}', values: 4x10}
      - {series: 'streamenc_files_pending_bytes{job="no-redis", shard="0"}', values: 0x10}
      - {series: 'streamenc_checkpoint_age_seconds{job="no-redis", shard="0"}', values: 0+60x10}
      - {series: 'streamenc_files_pending_bytes{job="risk", shard="0"}', values: 0+1048576x10}
      - {series: 'streamenc_checkpoint_age_seconds{job="risk", shard="0"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: StreamencUploadsBehind}
      - eval_time: 8m
        alertname: StreamencUploadsBehind
        exp_alerts:
          - exp_labels: {job: risk, shard: "0", severity: warning}
            exp_annotations:
              summary: risk shard 0 has 8MiB of files that its store lacks
              action: Restore state.store, or give it more bandwidth. Encoding goes on while the disk has room.

  - name: one burst of errors is let pass, and one in each listing of the store is not
    interval: 1m
    input_series:
      - {series: 'streamenc_file_errors_total{job="well", instance="a"}', values: 0 500x25}
      - {series: 'streamenc_file_errors_total{job="risk", instance="a"}', values: 0 1x4 2x4 3x4 4x4 5x4}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamencFileErrors}
      - eval_time: 17m
        alertname: StreamencFileErrors
        exp_alerts:
          - exp_labels: {job: risk, instance: a, severity: warning}
            exp_annotations:
              summary: risk keeps failing to read, upload or delete its files on a
              action: Its log says whether state.store or the local disk fails. Run streamenc check.

  - name: a disk is measured against all of its shards, and a standby's against a floor
    interval: 1m
    input_series:
      - {series: 'streamenc_disk_free_bytes{job="well", instance="a"}', values: 2147483648x15}
      - {series: 'streamenc_files_cached_bytes{job="well", instance="a", shard="0"}', values: 15e9x15}
      - {series: 'streamenc_disk_free_bytes{job="risk", instance="a"}', values: 2147483648x15}
      - {series: 'streamenc_files_cached_bytes{job="risk", instance="a", shard="0"}', values: 15e9x15}
      - {series: 'streamenc_files_cached_bytes{job="risk", instance="a", shard="1"}', values: 15e9x15}
      - {series: 'streamenc_disk_free_bytes{job="risk", instance="standby"}', values: 104857600x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamencDiskFilling}
      - eval_time: 11m
        alertname: StreamencDiskFilling
        exp_alerts:
          - exp_labels: {job: risk, instance: a, severity: warning}
            exp_annotations:
              summary: risk has 2GiB of disk left on a
              action: &enlarge Enlarge the volume of state.dir. Once it is full, older files are read from the store, and a run cannot outlast an outage of that.
          - exp_labels: {job: risk, instance: standby, severity: warning}
            exp_annotations: {summary: risk has 100MiB of disk left on standby, action: *enlarge}

  - name: labels are missed only while events come
    interval: 1m
    input_series:
      - {series: 'streamenc_newest_label_age_seconds{job="well", target="fraud"}', values: 900x30}
      - {series: 'streamenc_events_in_total{job="well"}', values: 0+600x30}
      - {series: 'streamenc_newest_label_age_seconds{job="idle", target="fraud"}', values: 30000+60x30}
      - {series: 'streamenc_events_in_total{job="idle"}', values: 5x30}
      - {series: 'streamenc_newest_label_age_seconds{job="risk", target="fraud"}', values: 30000+60x30}
      - {series: 'streamenc_events_in_total{job="risk"}', values: 0+600x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamencLabelFeedDead
        exp_alerts:
          - exp_labels: {job: risk, target: fraud, severity: warning}
            exp_annotations:
              summary: risk has events, but no label of fraud from the last 6 hours
              action: Check the label topic's producer. Features drift toward the default meanwhile.

  - name: late and rejected shares
    interval: 1m
    input_series:
      - {series: 'streamenc_events_out_total{job="well"}', values: 0+1000x30}
      - {series: 'streamenc_events_late_total{job="well"}', values: 0+40x30}
      - {series: 'streamenc_events_in_total{job="well"}', values: 0+1000x30}
      - {series: 'streamenc_labels_in_total{job="well"}', values: 0x30}
      - {series: 'streamenc_records_rejected_total{job="well", reason="invalid"}', values: 0+5x30}
      - {series: 'streamenc_events_out_total{job="idle"}', values: 7x30}
      - {series: 'streamenc_events_late_total{job="idle"}', values: 7x30}
      - {series: 'streamenc_events_out_total{job="risk"}', values: 0+800x30}
      - {series: 'streamenc_events_late_total{job="risk"}', values: 0+200x30}
      - {series: 'streamenc_events_in_total{job="risk"}', values: 0+900x30}
      - {series: 'streamenc_labels_in_total{job="risk"}', values: 0+100x30}
      - {series: 'streamenc_records_rejected_total{job="risk", reason="invalid"}', values: 0+100x30}
      - {series: 'streamenc_records_rejected_total{job="risk", reason="duplicate"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: StreamencManyLate
        exp_alerts:
          - exp_labels: {job: risk, severity: warning}
            exp_annotations:
              summary: 25% of the events of risk are late
              action: Look for a slow producer, or raise order.wait. Late events differ from a backfill's.
      - eval_time: 25m
        alertname: StreamencManyRejected
        exp_alerts:
          - exp_labels: {job: risk, reason: invalid, severity: warning}
            exp_annotations:
              summary: 10% of the records of risk are rejected as invalid
              action: Read the streamenc-error header in the dead-letter topic.

  - name: a standby that is unfit or gone is missed, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'streamenc_ready{job="well", instance="a"}', values: 1x30}
      - {series: 'streamenc_ready{job="well", instance="b"}', values: 1x9 0x12 1x7}
      - {series: 'streamenc_ready{job="unfit", instance="a"}', values: 1x30}
      - {series: 'streamenc_ready{job="unfit", instance="b"}', values: 0x30}
      - {series: 'streamenc_ready{job="gone", instance="a"}', values: 1x30}
      - {series: 'streamenc_ready{job="gone", instance="b"}', values: 1x3 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: StreamencNoStandby}
      - eval_time: 22m
        alertname: StreamencNoStandby
        exp_alerts:
          - exp_labels: {job: unfit, severity: warning}
            exp_annotations:
              summary: unfit has no second instance that could take over
              action: &start Start one. If one is running, its /readyz says why it is not ready.
          - exp_labels: {job: gone, severity: warning}
            exp_annotations: {summary: gone has no second instance that could take over, action: *start}

  - name: the limit is each instance's own
    interval: 1m
    input_series:
      - {series: 'streamenc_state_limit_ratio{job="well", instance="a"}', values: 0.7x15}
      - {series: 'streamenc_state_limit_ratio{job="well", instance="b"}', values: 0.7x15}
      - {series: 'streamenc_state_limit_ratio{job="risk", instance="a"}', values: 0.85x15}
      - {series: 'streamenc_state_limit_ratio{job="risk", instance="b"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamencStateNearLimit}
      - eval_time: 11m
        alertname: StreamencStateNearLimit
        exp_alerts:
          - exp_labels: {job: risk, instance: a, severity: warning}
            exp_annotations:
              summary: risk on a has 85% of the state at which it stops
              action: Raise limits.memory and the container's limit, or bound the state with forget_after. A standby would stop at the same size.

  - name: a burst stands out from a trickle, and a few records are no burst
    interval: 1m
    input_series:
      - {series: 'streamenc_records_rejected_total{job="well", reason="duplicate"}', values: 0+500x80}
      - {series: 'streamenc_records_rejected_total{job="well", reason="invalid"}', values: 0x69 40x10}
      - {series: 'streamenc_records_rejected_total{job="risk", reason="invalid"}', values: 0+10x69 2700+10x10}
    alert_rule_test:
      - {eval_time: 69m, alertname: StreamencRejectionBurst}
      - eval_time: 71m
        alertname: StreamencRejectionBurst
        exp_alerts:
          - exp_labels: {job: risk, reason: invalid, severity: warning}
            exp_annotations:
              summary: risk has a burst of records rejected as invalid
              action: Look for a producer that has just changed. Cure the cause, then run streamenc redrive.
      - {eval_time: 77m, alertname: StreamencRejectionBurst}

  - name: a snapshot's age is measured against its own schedule
    interval: 1m
    input_series:
      - {series: 'streamenc_snapshot_interval_seconds{job="well", instance="a"}', values: 86400x30}
      - {series: 'streamenc_snapshot_age_seconds{job="well", instance="a", shard="0"}', values: 86400+60x30}
      - {series: 'streamenc_snapshot_interval_seconds{job="risk", instance="a"}', values: 3600x30}
      - {series: 'streamenc_snapshot_interval_seconds{job="risk", instance="b"}', values: 3600x30}
      - {series: 'streamenc_snapshot_age_seconds{job="risk", instance="a", shard="0"}', values: 3600+60x30}
      - {series: 'streamenc_snapshot_age_seconds{job="risk", instance="a", shard="1"}', values: 7200+60x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: StreamencSnapshotStale}
      - eval_time: 20m
        alertname: StreamencSnapshotStale
        exp_alerts:
          - exp_labels: {job: risk, shard: "1", severity: warning}
            exp_annotations:
              summary: risk shard 1 has had no snapshot for 2h 20m 0s
              action: The owner's log says why. Mend that before Kafka's retention takes the input since the last one.

  - name: a standby may take minutes to load, but not stay behind
    interval: 1m
    input_series:
      - {series: 'streamenc_standby_lag_seconds{job="well", instance="b", shard="0"}', values: 0.1x4 20+60x3 0.1x5}
      - {series: 'streamenc_standby_lag_seconds{job="risk", instance="b", shard="0"}', values: 0.1x12}
      - {series: 'streamenc_standby_lag_seconds{job="risk", instance="c", shard="0"}', values: 0+60x12}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamencStandbyLagging}
      - eval_time: 8m
        alertname: StreamencStandbyLagging
        exp_alerts:
          - exp_labels: {job: risk, instance: c, shard: "0", severity: warning}
            exp_annotations:
              summary: risk on c is 8m 0s behind the journal of shard 0
              action: Its log says why it cannot follow. If it says nothing, give it as much CPU as the owner has.
