# The MinIO operator.
podFields:
  - &pool
    group: minio.min.io
    kind: Tenant
    path: spec.pools.*
    container: minio
    fields:
      <<: &common
        labels: labels
        annotations: annotations
        affinity: affinity
        nodeSelector: nodeSelector
        securityContext: securityContext
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
        imagePullSecrets: $.spec.imagePullSecret
        container.resources: resources
        container.securityContext: containerSecurityContext
      runtimeClassName: runtimeClassName
      terminationGracePeriodSeconds: terminationGracePeriodSeconds
      initContainers: $.spec.initContainers
      priorityClassName: $.spec.priorityClassName
      serviceAccountName: $.spec.serviceAccountName
      sidecars: $.spec.sideCars.containers
      volumes: $.spec.additionalVolumes
      container.env: $.spec.env
      container.image: $.spec.image
      container.imagePullPolicy: $.spec.imagePullPolicy
      container.lifecycle: $.spec.lifecycle
      container.volumeMounts: $.spec.additionalVolumeMounts
    shapes: {imagePullSecrets: item}
    defaults:
      - &pod-defaults
        values:
          securityContext:
            {fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, runAsGroup: 1000, runAsNonRoot: true, runAsUser: 1000}
      - when: {securityContext: ""}
        values: {container.securityContext: {runAsGroup: 1000, runAsNonRoot: true, runAsUser: 1000}}
  - <<: *pool
    path: spec.kes
    container: kes
    fields:
      <<: *common
      serviceAccountName: serviceAccountName
      container.env: env
      container.image: image
      container.imagePullPolicy: imagePullPolicy
    defaults: [*pod-defaults]
