# Scrape each pipeline's instances as one job. Tune the thresholds to your traffic.
groups:
  - name: streamenc
    rules:
      - alert: StreamencShardNotRunning
        # The second half remembers, for a day, a pipeline whose instances are all gone.
        expr: >-
          sum by (job) (streamenc_shards_running) < max by (job) (streamenc_shards)
          or (max by (job) (max_over_time(streamenc_shards[1d])) * 0 unless on (job) streamenc_shards)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has a shard that no instance runs"
          action: Read the instances' logs, then run streamenc status and streamenc check.

      - alert: StreamencNoStandby
        # Any other ready instance can take over: a warm standby, a cold one, or the owner of other shards.
        expr: sum by (job) (streamenc_ready) < 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has no second instance that could take over"
          action: Start one. If one is running, its /readyz says why it is not ready.

      - alert: StreamencStandbyLagging
        # 10 s is the default of standby.max_lag. The wait lets a standby load its checkpoint.
        expr: max by (job, instance, shard) (streamenc_standby_lag_seconds) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the journal of shard {{ $labels.shard }}"
          action: Its log says why it cannot follow. If it says nothing, give it as much CPU as the owner has.

      - alert: StreamencStateNearLimit
        expr: max by (job, instance) (streamenc_state_limit_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of the state at which it stops"
          action: Raise limits.memory and the container's limit, or bound the state with forget_after. A standby would stop at the same size.

      - alert: StreamencStalled
        expr: time() - max by (job, shard) (streamenc_heartbeat_timestamp_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} shard {{ $labels.shard }} is stuck in a step or in recovery"
          action: Its log names the server that it waits for. Nothing is lost meanwhile.

      - alert: StreamencLagging
        expr: sum by (job, topic) (streamenc_lag_offsets) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} offsets behind on {{ $labels.topic }}"
          action: If the lag is not falling, give the pipeline more CPU, or shards.

      - alert: StreamencCheckpointStale
        expr: max by (job, shard) (streamenc_checkpoint_age_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} shard {{ $labels.shard }} has not checkpointed for over 5 minutes"
          action: The log says whether Redis or state.store fails. Restore it before Kafka's retention takes the input since the last checkpoint.

      - alert: StreamencSnapshotStale
        expr: >-
          max by (job, shard) (streamenc_snapshot_age_seconds)
          > on (job) group_left 2 * max by (job) (streamenc_snapshot_interval_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} shard {{ $labels.shard }} has had no snapshot for {{ $value | humanizeDuration }}"
          action: The owner's log says why. Mend that before Kafka's retention takes the input since the last one.

      - alert: StreamencUploadsBehind
        # A busy shard often has a file under way. That matters once it holds the checkpoint up.
        expr: >-
          max by (job, shard) (streamenc_files_pending_bytes) > 0
          and max by (job, shard) (streamenc_checkpoint_age_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} shard {{ $labels.shard }} has {{ $value | humanize1024 }}B of files that its store lacks"
          action: Restore state.store, or give it more bandwidth. Encoding goes on while the disk has room.

      - alert: StreamencFileErrors
        # It waits for longer than its window, so one short fault is let pass.
        expr: sum by (job, instance) (increase(streamenc_file_errors_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps failing to read, upload or delete its files on {{ $labels.instance }}"
          action: Its log says whether state.store or the local disk fails. Run streamenc check.

      - alert: StreamencDiskFilling
        expr: >-
          min by (job, instance) (streamenc_disk_free_bytes) < 512 * 1024 * 1024
          or min by (job, instance) (streamenc_disk_free_bytes) < sum by (job, instance) (streamenc_files_cached_bytes) / 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has {{ $value | humanize1024 }}B of disk left on {{ $labels.instance }}"
          action: Enlarge the volume of state.dir. Once it is full, older files are read from the store, and a run cannot outlast an outage of that.

      - alert: StreamencLabelFeedDead
        # With a default, silence teaches that every event is good.
        expr: >-
          min by (job, target) (streamenc_newest_label_age_seconds) > 6 * 3600
          and on (job) sum by (job) (rate(streamenc_events_in_total[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has events, but no label of {{ $labels.target }} from the last 6 hours"
          action: Check the label topic's producer. Features drift toward the default meanwhile.

      - alert: StreamencManyLate
        expr: >-
          sum by (job) (rate(streamenc_events_late_total[10m]))
          / sum by (job) (rate(streamenc_events_out_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events of {{ $labels.job }} are late"
          action: Look for a slow producer, or raise order.wait. Late events differ from a backfill's.

      - alert: StreamencManyRejected
        expr: >-
          sum by (job, reason) (rate(streamenc_records_rejected_total[10m]))
          / on (job) group_left sum by (job) (rate(streamenc_events_in_total[10m]) + rate(streamenc_labels_in_total[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.job }} are rejected as {{ $labels.reason }}"
          action: Read the streamenc-error header in the dead-letter topic.

      - alert: StreamencRejectionBurst
        # A busy topic hides a burst from the share above. A steady trickle has a twelfth of its hour in 5 minutes.
        expr: >-
          sum by (job, reason) (increase(streamenc_records_rejected_total[5m])) > 100
          and sum by (job, reason) (increase(streamenc_records_rejected_total[5m]))
          > sum by (job, reason) (increase(streamenc_records_rejected_total[1h])) / 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has a burst of records rejected as {{ $labels.reason }}"
          action: Look for a producer that has just changed. Cure the cause, then run streamenc redrive.
