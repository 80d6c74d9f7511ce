groups:
  - name: melserve
    rules:
      - alert: MelserveDown
        expr: up{job="melserve"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped"}
      - alert: MelserveFailing
        expr: >
          sum(rate(melserve_requests_total{outcome=~"error|deadline"}[5m]))
          / sum(rate(melserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests fail; the log has each cause"}
      - alert: MelserveOverloaded
        expr: >
          sum(rate(melserve_requests_total{outcome="rejected"}[5m]))
          / sum(rate(melserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests get a 503; add replicas"}
      - alert: MelserveQueueSlow
        expr: >
          histogram_quantile(0.95, sum by (le) (rate(melserve_queue_wait_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Pieces wait over a second for their first turn"}
      - alert: MelserveSpeechCutShort
        expr: >
          sum by (voice) (rate(melserve_stop_reasons_total{reason="max_steps"}[15m]))
          / sum by (voice) (rate(melserve_stop_reasons_total[15m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of {{ $labels.voice }}'s pieces end at the step limit"}
