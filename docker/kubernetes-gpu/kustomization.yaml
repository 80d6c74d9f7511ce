# kubectl apply -k docker/kubernetes-gpu
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
images: [{name: melserve, newTag: cuda}]  # add newName for your registry
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: melserve}
      spec:
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: melserve
                resources:
                  requests: {memory: 4Gi}
                  limits: {memory: 8Gi, nvidia.com/gpu: 1}
  # A GPU is at its best with large batches, so it takes a far longer queue than a CPU.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/metrics/0/pods/target/averageValue, value: "64"}
