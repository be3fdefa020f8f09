apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: store
spec:
  interval: 10m
  chart:
    spec:
      chart: ./examples/charts/store
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    replicaCount: ${replicas}
    image:
      tag: "1.27"
