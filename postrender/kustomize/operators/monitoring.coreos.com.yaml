# prometheus-operator. It merges `containers` into its own by name.
podFields:
  - &ruler
    group: monitoring.coreos.com
    kind: ThanosRuler
    path: spec
    container: thanos-ruler
    fields: &common
      labels: podMetadata.labels
      annotations: podMetadata.annotations
      affinity: affinity
      containers: containers
      dnsConfig: dnsConfig
      dnsPolicy: dnsPolicy
      enableServiceLinks: enableServiceLinks
      hostAliases: hostAliases
      hostUsers: hostUsers
      imagePullSecrets: imagePullSecrets
      initContainers: initContainers
      nodeSelector: nodeSelector
      priorityClassName: priorityClassName
      schedulerName: schedulerName
      securityContext: securityContext
      serviceAccountName: serviceAccountName
      terminationGracePeriodSeconds: terminationGracePeriodSeconds
      tolerations: tolerations
      topologySpreadConstraints: topologySpreadConstraints
      volumes: volumes
      container.image: image
      container.imagePullPolicy: imagePullPolicy
      container.resources: resources
      container.volumeMounts: volumeMounts
    presets:
      - container.securityContext.allowPrivilegeEscalation
      - container.securityContext.readOnlyRootFilesystem
      - container.livenessProbe
      - container.readinessProbe
      - container.startupProbe
    images: [{name: image, version: [version]}]
  - &agent
    <<: *ruler
    kind: PrometheusAgent
    container: prometheus
    fields:
      <<: *common
      automountServiceAccountToken: automountServiceAccountToken
      hostNetwork: hostNetwork
  - <<: *agent
    kind: Alertmanager
    container: alertmanager
    images:
      - &image {name: image, version: [tag, version], when: {sha: ""}}
      - &base-image {name: baseImage, version: [tag, version], when: {image: "", sha: ""}}
  - <<: *agent
    kind: Prometheus
    images: [*image, *base-image]
  - {group: monitoring.coreos.com, kind: Prometheus, path: spec.thanos, images: [*image, *base-image]}
