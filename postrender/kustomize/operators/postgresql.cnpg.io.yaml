# CloudNativePG.
podFields:
  - group: postgresql.cnpg.io
    kind: Cluster
    path: spec
    container: postgres
    fields:
      labels: inheritedMetadata.labels
      annotations: inheritedMetadata.annotations
      affinity.nodeAffinity: affinity.nodeAffinity
      affinity.podAffinity: affinity.additionalPodAffinity
      affinity.podAntiAffinity: affinity.additionalPodAntiAffinity
      nodeSelector: affinity.nodeSelector
      tolerations: affinity.tolerations
      securityContext: podSecurityContext
      imagePullSecrets: imagePullSecrets
      priorityClassName: priorityClassName
      schedulerName: schedulerName
      serviceAccountName: serviceAccountName
      topologySpreadConstraints: topologySpreadConstraints
      container.image: imageName
      container.env: env
      container.envFrom: envFrom
      container.imagePullPolicy: imagePullPolicy
      container.resources: resources
      container.securityContext: securityContext
    defaults:
      - values:
          securityContext: {runAsNonRoot: true, fsGroup: $(postgresGID|26)}
    presets:
      - securityContext.runAsGroup
      - securityContext.runAsUser
      - securityContext.seccompProfile
      - container.securityContext.allowPrivilegeEscalation
      - container.securityContext.capabilities
      - container.securityContext.privileged
      - container.securityContext.readOnlyRootFilesystem
      - container.securityContext.runAsGroup
      - container.securityContext.runAsNonRoot
      - container.securityContext.runAsUser
      - container.securityContext.seccompProfile
  - group: postgresql.cnpg.io
    kind: Pooler
    path: spec
    container: pgbouncer
    template: template
    required: {template.spec.containers: []}
    fields: {serviceAccountName: serviceAccountName}
    images: [{name: pgbouncer.image}]
    # The operator overwrites these in the template.
    unsupported: [securityContext, container.securityContext]
  - {group: postgresql.cnpg.io, kind: ClusterImageCatalog}
  - {group: postgresql.cnpg.io, kind: ImageCatalog}
