#!/usr/bin/env bash
# Runs streamenc check in the cluster with the new image and config, and rolls them out only if it passes.
# Its arguments go to each kubectl, as in: ./rollout.sh --namespace risk
set -euo pipefail
folder=$(dirname "$0")
flags=("$@")

kube() { kubectl ${flags[@]+"${flags[@]}"} "$@"; }

# This changes nothing that a running pod uses.
applied=$(kube apply --kustomize "$folder" --selector rollout=before --output name)
pattern=$(grep '^cronjob' <<<"$applied")
name=${pattern#*/}
job=$name-$(date +%s)
kube create job "$job" --from "cronjob/$name"

# kubectl wait takes one condition, and so would sit out a failure. The Job's own deadline ends this loop.
outcome=
until [[ $outcome == *Complete* || $outcome == *Failed* ]]; do
  sleep 2
  outcome=$(kube get job "$job" --output 'jsonpath={.status.conditions[?(@.status=="True")].type}')
done
kube logs "job/$job" || true # a pod that never started has none
if [[ $outcome == *Failed* ]]; then
  echo "rollout: the check failed, so the instances are as they were. Cure the errors above, or see: kubectl describe job $job" >&2
  exit 1
fi

applied=$(kube apply --kustomize "$folder" --output name)
kube rollout status "$(grep '^deployment' <<<"$applied")"
