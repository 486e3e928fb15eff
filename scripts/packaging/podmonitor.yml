# Tells the Prometheus Operator to scrape the pods of daemonset.yml. Apply it in the same namespace,
# and add any labels that your Prometheus's podMonitorSelector asks for. See docs/kubernetes.md.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rdt-trace
  labels:
    app.kubernetes.io/name: rdt-trace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rdt-trace
  podMetricsEndpoints:
    - port: metrics
      # Keep the namespace, pod and container that each series is about. Without this, Prometheus
      # replaces them with those of rdt-trace's own pod, and the dashboard finds nothing.
      honorLabels: true
