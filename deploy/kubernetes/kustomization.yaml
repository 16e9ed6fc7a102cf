# Build and push the image, put its name here and your settings in streamenc.yaml, then:
#
#   kubectl create secret generic card-risk --from-literal=HTTP_TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=S3_ACCESS_KEY=... --from-literal=S3_SECRET_KEY=...
#   kubectl apply --kustomize .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workload.yaml]
images:
  - {name: streamenc, newName: registry.example.com/streamenc, newTag: v1}
# The map's name follows its content, so a changed config rolls the pods.
configMapGenerator:
  - {name: card-risk, files: [streamenc.yaml]}
