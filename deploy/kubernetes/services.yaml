# For lookups: it sends each connection to a ready pod.
apiVersion: v1
kind: Service
metadata:
  name: card-risk-lookups
spec:
  selector: {app: card-risk}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
# Headless: its name gives every pod's address, ready or not. It is for Prometheus,
# and for a client that tries the next address when one fails.
apiVersion: v1
kind: Service
metadata:
  name: card-risk
  labels: {app: card-risk}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: card-risk}
  ports:
    - {name: http, port: 9464, targetPort: http}
