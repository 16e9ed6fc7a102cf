# Needs Kubernetes 1.30. Build and push the image, put its name here and your settings in streamenc.yaml, then:
#
#   kubectl create secret generic card-risk --from-literal=HTTP_TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=S3_ACCESS_KEY=... --from-literal=S3_SECRET_KEY=...
#   ./rollout.sh
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workload.yaml, services.yaml, check.yaml]
# Add podmonitor for the Prometheus Operator, and then tls for HTTPS.
components: []
images:
  - {name: streamenc, newName: registry.example.com/streamenc, newTag: v1}
# The map's name follows its content, so a changed config rolls the pods, and can be checked while they keep the old one.
configMapGenerator:
  - name: card-risk
    files: [streamenc.yaml]
    options:
      labels: {rollout: before}
# The check runs as an instance would.
replacements:
  - source: {kind: Deployment, fieldPath: spec.template.spec.securityContext}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.securityContext]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.volumes}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.volumes]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.env}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.env]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.envFrom}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.envFrom]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.resources}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.resources]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.securityContext}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.securityContext]}]
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.volumeMounts}
    targets: [{select: {kind: CronJob}, options: {create: true}, fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.volumeMounts]}]
