# HTTPS. Turn http.tls on in streamenc.yaml too. It needs the Secret card-risk-tls, as cert-manager
# writes it: tls.crt, tls.key and ca.crt, for the name card-risk-lookups. A renewal needs no restart.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/startupProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/template/spec/containers/0/livenessProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/httpGet/scheme, value: HTTPS}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: tls, mountPath: /etc/streamenc-tls, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: tls, secret: {secretName: card-risk-tls, defaultMode: 288}} # 0440
  - target: {kind: PodMonitor}
    patch: |
      - {op: add, path: /spec/podMetricsEndpoints/0/scheme, value: https}
      - op: add
        path: /spec/podMetricsEndpoints/0/tlsConfig
        value: {serverName: card-risk-lookups, ca: {secret: {name: card-risk-tls, key: ca.crt}}}
