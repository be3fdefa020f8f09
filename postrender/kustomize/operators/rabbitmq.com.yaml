# The RabbitMQ cluster operator. It applies the template as a strategic merge patch.
podFields:
  - group: rabbitmq.com
    kind: RabbitmqCluster
    path: spec
    create: true
    container: rabbitmq
    template: override.statefulSet.spec.template
    required: {override.statefulSet.spec.template.spec.containers: []}
    fields:
      affinity: affinity
      imagePullSecrets: imagePullSecrets
      terminationGracePeriodSeconds: terminationGracePeriodSeconds
      tolerations: tolerations
      container.image: image
      container.resources: resources
    defaults:
      - values:
          container.resources: {limits: {cpu: 2000m, memory: 2Gi}, requests: {cpu: 1000m}}
    presets:
      - terminationGracePeriodSeconds
      - securityContext.fsGroup
      - securityContext.runAsNonRoot
      - securityContext.runAsUser
      - securityContext.seccompProfile
      - container.readinessProbe
      - container.resources
      - container.securityContext.allowPrivilegeEscalation
      - container.securityContext.readOnlyRootFilesystem
      - container.securityContext.runAsNonRoot
      - container.securityContext.runAsUser
