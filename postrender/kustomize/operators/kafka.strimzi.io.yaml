# Strimzi. Its pod templates have no `nodeSelector`.
podFields:
  - &component
    group: kafka.strimzi.io
    kind: Kafka
    path: spec.cruiseControl
    container: cruise-control
    fields:
      <<: &pod
        labels: template.pod.metadata.labels
        annotations: template.pod.metadata.annotations
        affinity: template.pod.affinity
        dnsConfig: template.pod.dnsConfig
        dnsPolicy: template.pod.dnsPolicy
        enableServiceLinks: template.pod.enableServiceLinks
        hostAliases: template.pod.hostAliases
        hostUsers: template.pod.hostUsers
        imagePullSecrets: template.pod.imagePullSecrets
        priorityClassName: template.pod.priorityClassName
        schedulerName: template.pod.schedulerName
        securityContext: template.pod.securityContext
        terminationGracePeriodSeconds: template.pod.terminationGracePeriodSeconds
        tolerations: template.pod.tolerations
        topologySpreadConstraints: template.pod.topologySpreadConstraints
        volumes: template.pod.volumes
      container.env: template.cruiseControlContainer.env
      container.securityContext: template.cruiseControlContainer.securityContext
      container.volumeMounts: template.cruiseControlContainer.volumeMounts
      container.image: image
      container.resources: resources
    unsupported:
      - container.env.*.valueFrom.fieldRef
      - container.env.*.valueFrom.fileKeyRef
      - container.env.*.valueFrom.resourceFieldRef
  - <<: *component
    kind: Kafka
    path: spec.kafkaExporter
    container: $($.metadata.name)-kafka-exporter
    fields:
      <<: *pod
      container.env: template.container.env
      container.securityContext: template.container.securityContext
      container.volumeMounts: template.container.volumeMounts
      container.image: image
      container.resources: resources
  - <<: *component
    kind: Kafka
    path: spec.extraMetrics
    container: $($.metadata.name)-extra-metrics
    fields:
      <<: *pod
      container.env: template.container.env
      container.securityContext: template.container.securityContext
      container.volumeMounts: template.container.volumeMounts
      container.image: image
      container.resources: resources
  - <<: *component
    kind: Kafka
    path: spec.entityOperator
    container: topic-operator
    fields:
      <<: *pod
      container.env: template.topicOperatorContainer.env
      container.securityContext: template.topicOperatorContainer.securityContext
      container.volumeMounts: template.topicOperatorContainer.volumeMounts
      container.image: topicOperator.image
      container.resources: topicOperator.resources
    when: {topicOperator: "true"}
  - <<: *component
    kind: Kafka
    path: spec.entityOperator
    container: user-operator
    fields:
      <<: *pod
      container.env: template.userOperatorContainer.env
      container.securityContext: template.userOperatorContainer.securityContext
      container.volumeMounts: template.userOperatorContainer.volumeMounts
      container.image: userOperator.image
      container.resources: userOperator.resources
    when: {userOperator: "true"}
  - <<: *component
    kind: Kafka
    path: spec.zookeeper
    container: zookeeper
    fields:
      <<: *pod
      container.env: template.zookeeperContainer.env
      container.securityContext: template.zookeeperContainer.securityContext
      container.volumeMounts: template.zookeeperContainer.volumeMounts
      container.image: image
      container.resources: resources
    defaults: &storage-defaults
      - when: {storage.type: persistent-claim|jbod}
        values: {securityContext: {fsGroup: 0}}
  - <<: *component
    kind: Kafka
    path: spec.kafka
    container: kafka
    fields:
      <<: *pod
      container.env: template.kafkaContainer.env
      container.securityContext: template.kafkaContainer.securityContext
      container.volumeMounts: template.kafkaContainer.volumeMounts
      container.image: image
    # The node pools have the brokers' resources and storage. Only v1beta2 could have them here.
    overrideFields: {container.resources: resources}
    ignore: [container\.resources]
    defaults:
      - values: {securityContext: {fsGroup: 0}}
  - &pool
    <<: *component
    kind: KafkaNodePool
    version: v1
    path: spec
    container: kafka
    fields:
      <<: *pod
      container.env: template.kafkaContainer.env
      container.securityContext: template.kafkaContainer.securityContext
      container.volumeMounts: template.kafkaContainer.volumeMounts
      container.resources: resources
    defaults: *storage-defaults
    ignore: [container\.image]
    # Each of these in a pool replaces the whole of the Kafka's.
    inherits: &parent
      kind: Kafka
      nameLabel: strimzi.io/cluster
      paths: &templates
        template.pod: spec.kafka.template.pod
        template.kafkaContainer: spec.kafka.template.kafkaContainer
  - <<: *pool
    version: v1beta2
    inherits: {<<: *parent, paths: {<<: *templates, resources: spec.kafka.resources}}
  - <<: *component
    kind: KafkaConnect
    path: spec
    container: $($.metadata.name)-connect
    fields:
      <<: *pod
      container.env: template.connectContainer.env
      container.securityContext: template.connectContainer.securityContext
      container.volumeMounts: template.connectContainer.volumeMounts
      container.image: image
      container.resources: resources
  - <<: *component
    kind: KafkaConnect
    path: spec
    when: {build: "true"}
    container: $($.metadata.name)-connect-build
    fields:
      labels: template.buildPod.metadata.labels
      annotations: template.buildPod.metadata.annotations
      affinity: template.buildPod.affinity
      dnsConfig: template.buildPod.dnsConfig
      dnsPolicy: template.buildPod.dnsPolicy
      enableServiceLinks: template.buildPod.enableServiceLinks
      hostAliases: template.buildPod.hostAliases
      hostUsers: template.buildPod.hostUsers
      imagePullSecrets: template.buildPod.imagePullSecrets
      priorityClassName: template.buildPod.priorityClassName
      schedulerName: template.buildPod.schedulerName
      terminationGracePeriodSeconds: template.buildPod.terminationGracePeriodSeconds
      tolerations: template.buildPod.tolerations
      topologySpreadConstraints: template.buildPod.topologySpreadConstraints
      volumes: template.buildPod.volumes
      securityContext: template.buildPod.securityContext
      container.env: template.buildContainer.env
      container.securityContext: template.buildContainer.securityContext
      container.volumeMounts: template.buildContainer.volumeMounts
      container.resources: build.resources
  - <<: *component
    kind: KafkaMirrorMaker2
    path: spec
    container: $($.metadata.name)-mirrormaker2
    fields:
      <<: *pod
      container.env: template.connectContainer.env
      container.securityContext: template.connectContainer.securityContext
      container.volumeMounts: template.connectContainer.volumeMounts
      container.image: image
      container.resources: resources
  - <<: *component
    kind: KafkaBridge
    path: spec
    container: $($.metadata.name)-bridge
    fields:
      <<: *pod
      container.env: template.bridgeContainer.env
      container.securityContext: template.bridgeContainer.securityContext
      container.volumeMounts: template.bridgeContainer.volumeMounts
      container.image: image
      container.resources: resources
