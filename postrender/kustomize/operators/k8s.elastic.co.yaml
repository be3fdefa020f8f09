# Elastic Cloud on Kubernetes. It merges a template's containers into its own by name.
# A default `resources` has the same request and limit, so the limit alone states both.
podFields:
  - &workload
    group: logstash.k8s.elastic.co
    kind: Logstash
    path: spec
    container: logstash
    template: podTemplate
    overrideFields:
      container.resources.limits.cpu: resources.limits.cpu
      container.resources.limits.memory: resources.limits.memory
      container.resources.requests.cpu: resources.requests.cpu
      container.resources.requests.memory: resources.requests.memory
    presets: [container.resources]
    images:
      - name: $.spec.image
      # The version is the tag of the default image only.
      - {name: $.spec.image, version: [$.spec.version], when: {$.spec.image: ""}}
    defaults:
      - values:
          securityContext: &fs-group {fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
          container.resources: {limits: {cpu: 2000m, memory: 2Gi}, requests: {cpu: 1000m}}
  - <<: *workload
    group: elasticsearch.k8s.elastic.co
    kind: Elasticsearch
    path: spec.nodeSets.*
    container: elasticsearch
    defaults:
      - values:
          container.resources: {limits: {memory: 2Gi}}
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: $($.metadata.name)}
      # The root filesystem is read-only if the pod has the standard data volume.
      - when: {$.spec.version: '[0-7]\..*', volumeClaimTemplates.*.metadata.name: "|elasticsearch-data"}
        values:
          container.securityContext: {allowPrivilegeEscalation: false, privileged: false, readOnlyRootFilesystem: true}
      - when: {$.spec.version: '[0-7]\..*'}
        values:
          container.securityContext: {allowPrivilegeEscalation: false, privileged: false}
      - when: {$.spec.version: '8\.[0-7]\..*', volumeClaimTemplates.*.metadata.name: "|elasticsearch-data"}
        values:
          container.securityContext:
            <<: &hardened {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, privileged: false}
            readOnlyRootFilesystem: true
      - when: {$.spec.version: '8\.[0-7]\..*'}
        values: {container.securityContext: *hardened}
      - when: {volumeClaimTemplates.*.metadata.name: "|elasticsearch-data"}
        values: {container.securityContext: {<<: *hardened, readOnlyRootFilesystem: true, runAsNonRoot: true}}
      - values: {container.securityContext: {<<: *hardened, runAsNonRoot: true}}
      - when: {$.spec.version: '([89]|\d\d+)\..*'}
        values: {securityContext: *fs-group}
  - <<: *workload
    group: kibana.k8s.elastic.co
    kind: Kibana
    container: kibana
    defaults:
      - values:
          securityContext: *fs-group
          container.securityContext: {<<: *hardened, readOnlyRootFilesystem: true, runAsGroup: 1000, runAsUser: 1000}
          container.resources: {limits: {memory: 2Gi}}
  # This template is a patch of the main one, so only the values that it replaces need an edit.
  - group: kibana.k8s.elastic.co
    kind: Kibana
    path: spec.backgroundTasks
    container: kibana
    overrideFields:
      affinity.nodeAffinity: podTemplate.spec.affinity.nodeAffinity
      priorityClassName: podTemplate.spec.priorityClassName
      nodeSelector: podTemplate.spec.nodeSelector
      tolerations: podTemplate.spec.tolerations
    ignore: [.*]
  - <<: *workload
    group: apm.k8s.elastic.co
    kind: ApmServer
    container: apm-server
    defaults:
      - values:
          securityContext: &seccomp {seccompProfile: {type: RuntimeDefault}}
          container.resources: {limits: {memory: 512Mi}}
  - <<: *workload
    group: enterprisesearch.k8s.elastic.co
    kind: EnterpriseSearch
    container: enterprise-search
    defaults:
      - values: {container.resources: {limits: {memory: 4Gi}}}
  - <<: *workload
    group: maps.k8s.elastic.co
    kind: ElasticMapsServer
    container: maps
    defaults:
      - values: {securityContext: *seccomp, container.resources: {limits: {memory: 200Mi}}}
  - <<: *workload
    group: packageregistry.k8s.elastic.co
    kind: PackageRegistry
    container: package-registry
    defaults:
      - values:
          securityContext: *seccomp
          container.securityContext: *hardened
          container.resources: {limits: {memory: 4Gi}}
  - <<: *workload
    group: autoops.k8s.elastic.co
    kind: AutoOpsAgentPolicy
    container: autoops-agent
    defaults:
      - values:
          securityContext: *seccomp
          container.securityContext: {<<: *hardened, readOnlyRootFilesystem: false}
          container.resources: &agent-resources {limits: {cpu: 200m, memory: 400Mi}}
  - &beat
    <<: *workload
    group: beat.k8s.elastic.co
    kind: Beat
    path: spec.daemonSet
    container: $($.spec.type)
    overrideFields:
      container.resources.limits.cpu: $.spec.resources.limits.cpu
      container.resources.limits.memory: $.spec.resources.limits.memory
      container.resources.requests.cpu: $.spec.resources.requests.cpu
      container.resources.requests.memory: $.spec.resources.requests.memory
    defaults:
      - values: {container.resources: {limits: {cpu: 100m, memory: 300Mi}}}
  - {<<: *beat, path: spec.deployment}
  - &agent
    <<: *beat
    group: agent.k8s.elastic.co
    kind: Agent
    container: agent
    defaults:
      - when: {$.spec.mode: fleet}
        values: {container.resources: {limits: {cpu: 200m, memory: 1Gi}}}
      - values: {container.resources: *agent-resources}
  - {<<: *agent, path: spec.deployment}
  - {<<: *agent, path: spec.statefulSet}
