apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: card-risk # add the labels that your Prometheus's podMonitorSelector asks for
spec:
  # The alerts and the dashboard take each job to be one pipeline.
  jobLabel: app
  selector:
    matchLabels: {app: card-risk}
  podMetricsEndpoints:
    - {port: http, interval: 15s}
