# One `bingo --job` for each index. It needs an image with bingo and your tools, a secret with the key, and a
# ReadWriteMany volume that has /shared/tasks/N.txt and a checkout in /shared/work/N for each N.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
spec:
  completionMode: Indexed
  completions: 100
  parallelism: 10
  backoffLimitPerIndex: 6
  # A second pod would only find the job locked.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An eviction is no failure of the job's.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: bingo
          image: my-image-with-bingo
          # With `exec`, an eviction's SIGTERM reaches bingo.
          command:
            - sh
            - -c
            - >-
              exec bingo --job "$RUN/$JOB_COMPLETION_INDEX" --cwd "/shared/work/$JOB_COMPLETION_INDEX"
              --permission-mode acceptEdits --max-turns 100 --max-total-tokens 5000000
              < "/shared/tasks/$JOB_COMPLETION_INDEX.txt"
          env:
            - name: BINGO_HOME
              value: /shared/bingo
            # The same in every pod of this Job, and another in the next Job.
            - name: RUN
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: {name: anthropic, key: api-key}
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: bingo}
