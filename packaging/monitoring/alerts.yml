# Prometheus alerting rules for Sounder. They expect the scrape job to be called sounder.
groups:
  - name: sounder
    rules:
      - alert: SounderDown
        expr: up{job="sounder"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: See `journalctl -u sounder`.
      - alert: SounderRestarting
        expr: resets(sounder_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"
          description: See `journalctl -u sounder` for why it ends.
      - alert: SounderInterfaceDown
        expr: sounder_interface_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot capture on {{ $labels.interface }}"
          description: Check the cable and the link. Capture resumes by itself.
      - alert: SounderNoTraffic
        expr: rate(sounder_interface_packets_total[5m]) == 0 and sounder_interface_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees no packets on {{ $labels.interface }}"
          description: Check the mirror session on the switch.
      - alert: SounderDroppingPackets
        expr: rate(sounder_interface_drops_total[5m]) / rate(sounder_interface_packets_total[5m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops over 1% of the packets on {{ $labels.interface }}"
          description: Add threads, or enlarge ring-size if the load comes in bursts.
      - alert: SounderSheddingLoad
        expr: rate(sounder_shed_bytes_total[5m]) / rate(sounder_decoder_bytes_total[5m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} leaves over 1% of the bytes uninspected to keep up"
          description: Add threads, or find costly rules with `sounder rules profile`.
      - alert: SounderLossUpstream
        expr: >-
          rate(sounder_tcp_gap_bytes_total[5m])
          / (rate(sounder_tcp_gap_bytes_total[5m]) + rate(sounder_tcp_stream_bytes_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} misses over 5% of the acknowledged TCP data"
          description: If the sensor drops nothing, check the mirror port and the card's counters.
      - alert: SounderMemoryNearCap
        expr: sounder_memory_used_bytes / sounder_memory_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its {{ $labels.cap }} memory"
          description: Raise `memory`, or that cap's own setting.
      - alert: SounderAtMemoryCap
        expr: increase(sounder_memory_cap_hits_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost state at a memory cap"
          description: Detections may be missed. `sounder top` shows which cap is full.
      - alert: SounderEventsLost
        expr: increase(sounder_output_events_lost_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not log some events"
          description: Check the disk, or the receiver of the output that its messages name.
      - alert: SounderReloadFailed
        expr: sounder_rules_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} failed to reload, and runs on its old rules"
          description: "`sounder -T` with the same settings says why."
      - alert: SounderRulesRefused
        expr: sounder_rules_failed / (sounder_rules_failed + sounder_rules_loaded) > 0.01
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused over 1% of its rules"
          description: "`sounder rules check` lists them."
      - alert: SounderRulesStale
        expr: time() - sounder_rules_last_reload_timestamp_seconds > 7 * 86400 and sounder_rules_loaded > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has not loaded rules for a week"
          description: Check the job that updates them and then reloads the sensor.
