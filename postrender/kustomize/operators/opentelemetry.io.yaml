# The OpenTelemetry operator. It takes the pods' labels from the resource's own labels.
podFields:
  - &bridge
    group: opentelemetry.io
    kind: OpAMPBridge
    path: spec
    container: opamp-bridge-container
    fields: &common
      <<: &allocator
        affinity: affinity
        nodeSelector: nodeSelector
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
        securityContext: podSecurityContext
        serviceAccountName: serviceAccount
        container.env: env
        container.image: image
        container.resources: resources
        container.securityContext: securityContext
      labels: $.metadata.labels
      annotations: podAnnotations
      hostNetwork: hostNetwork
      priorityClassName: priorityClassName
      volumes: volumes
      container.envFrom: envFrom
      container.imagePullPolicy: imagePullPolicy
      container.volumeMounts: volumeMounts
  - &collector
    <<: *bridge
    kind: OpenTelemetryCollector
    version: v1alpha1
    when: {mode: "|daemonset|deployment|statefulset"}
    # The CRD's rules for scheduling fields fail without a mode.
    required: {mode: deployment}
    container: otc-container
    fields: &v1alpha1
      <<: *common
      sidecars: additionalContainers
      initContainers: initContainers
      shareProcessNamespace: shareProcessNamespace
      terminationGracePeriodSeconds: terminationGracePeriodSeconds
      container.lifecycle: lifecycle
  - <<: *collector
    version: v1beta1
    fields: &v1beta1
      <<: *v1alpha1
      dnsPolicy: dnsPolicy
      enableServiceLinks: enableServiceLinks
      hostAliases: hostAliases
      hostPID: hostPID
      hostUsers: hostUsers
      imagePullSecrets: imagePullSecrets
      dnsConfig: podDnsConfig
  # A sidecar joins another workload's pod, and the CRD rejects scheduling fields for it.
  - <<: *bridge
    kind: OpenTelemetryCollector
    when: {mode: sidecar}
    container: otc-container
    fields:
      container.env: env
      container.envFrom: envFrom
      container.image: image
      container.imagePullPolicy: imagePullPolicy
      container.lifecycle: lifecycle
      container.resources: resources
      container.securityContext: securityContext
      container.volumeMounts: volumeMounts
      volumes: volumes
    ignore: [.*]
  - <<: *bridge
    kind: OpenTelemetryCollector
    path: spec.targetAllocator
    when: {enabled: "true"}
    container: ta-container
    fields: *allocator
    # The allocator takes these from the collector.
    ignore: [labels, annotations, imagePullSecrets]
  - {<<: *bridge, kind: TargetAllocator, create: true, container: ta-container, fields: *v1beta1}
  - {group: opentelemetry.io, kind: Instrumentation}
