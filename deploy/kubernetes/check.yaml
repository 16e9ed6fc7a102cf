# The pattern of the Job that rollout.sh runs. It is a CronJob, which never fires, because a Job cannot be changed.
#
# It is no init container: that would keep a crashed pod down over an error that a run outlasts, such as bad records.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: card-risk-check
  labels: {rollout: before}
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900 # recovery is tried for up to a minute a shard
      ttlSecondsAfterFinished: 3600
      template:
        metadata:
          # Not the instances' label, or the Services would send it requests.
          labels: {app: card-risk-check}
        # kustomization.yaml adds the Deployment's secrets, volumes, resources and rights.
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: streamenc
              image: streamenc
              # If the run has --seed, give it here too.
              args: [check, -c, /etc/streamenc/streamenc.yaml]
