apiVersion: apps/v1
kind: Deployment
metadata:
  name: card-risk
spec:
  # One for each shard, and one to stand by. The state is in Kafka, Redis and the bucket, so no volume need outlive its pod.
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: card-risk}
  template:
    metadata:
      labels: {app: card-risk}
    spec:
      # SIGTERM commits and checkpoints, which may take 20 s.
      terminationGracePeriodSeconds: 65
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: card-risk}
      containers:
        - name: streamenc
          image: streamenc
          args: [run, -c, /etc/streamenc/streamenc.yaml, --log-format, json]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          envFrom:
            - secretRef: {name: card-risk}
          ports:
            - {name: http, containerPort: 9464}
          # /healthz answers during recovery, so a long one is never cut short.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          # A standby is ready, or a rolling update could never get past it.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # Lookups keep coming until each node has heard that the pod is going.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamenc, readOnly: true}
            - {name: cache, mountPath: /var/lib/streamenc}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: card-risk}
        # state.dir, from the default storage class; streamenc check gives its size. It is no
        # emptyDir, since streamenc makes room on a full disk, where a sizeLimit would evict the pod.
        - name: cache
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: 20Gi}
        # TMPDIR, to which check, replay and verify spill under kubectl exec.
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: card-risk
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: card-risk}
