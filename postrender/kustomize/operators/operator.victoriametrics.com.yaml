# VictoriaMetrics. It merges `containers` into its own by name. Its `securityContext` has container fields too.
podFields:
  - &component
    group: operator.victoriametrics.com
    kind: VMAgent
    path: spec
    container: vmagent
    fields: &fields
      labels: podMetadata.labels
      annotations: podMetadata.annotations
      affinity: affinity
      containers: containers
      dnsConfig: dnsConfig
      dnsPolicy: dnsPolicy
      enableServiceLinks: enableServiceLinks
      hostAliases: hostAliases
      hostNetwork: hostNetwork
      imagePullSecrets: imagePullSecrets
      initContainers: initContainers
      nodeSelector: nodeSelector
      priorityClassName: priorityClassName
      readinessGates: readinessGates
      runtimeClassName: runtimeClassName
      schedulerName: schedulerName
      securityContext: securityContext
      terminationGracePeriodSeconds: terminationGracePeriodSeconds
      tolerations: tolerations
      topologySpreadConstraints: topologySpreadConstraints
      volumes: volumes
      serviceAccountName: $.spec.serviceAccountName
      container.env: extraEnvs
      container.envFrom: extraEnvsFrom
      container.imagePullPolicy: image.pullPolicy
      container.resources: resources
      container.volumeMounts: volumeMounts
    overrideFields:
      container.securityContext.allowPrivilegeEscalation: securityContext.allowPrivilegeEscalation
      container.securityContext.capabilities: securityContext.capabilities
      container.securityContext.privileged: securityContext.privileged
      container.securityContext.procMount: securityContext.procMount
      container.securityContext.readOnlyRootFilesystem: securityContext.readOnlyRootFilesystem
    images:
      # With a license, the operator adds a suffix to the version.
      - name: image.repository
        tag: image.tag
        version: [componentVersion, $.spec.clusterVersion]
        when: {$.spec.license: ""}
    presets: [container.resources, container.livenessProbe, container.readinessProbe]
    defaults:
      # The collector of Kubernetes logs runs as root.
      - when: {useStrictSecurity: "true", k8sCollector.enabled: "true"}
        values:
          securityContext: &strict
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            fsGroup: 65534
            fsGroupChangePolicy: OnRootMismatch
            privileged: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
      - &strict-component
        when: {useStrictSecurity: "true"}
        values: &non-root {securityContext: {<<: *strict, runAsGroup: 65534, runAsNonRoot: true, runAsUser: 65534}}
      - when: {$.spec.useStrictSecurity: "true", useStrictSecurity: ""}
        values: *non-root
  - <<: *component
    kind: VMAlertmanager
    create: true
    container: alertmanager
    defaults:
      - *strict-component
      - when: {storage: "true"}
        values: {securityContext: {fsGroup: 65534, fsGroupChangePolicy: OnRootMismatch}}
  - {<<: *component, kind: VMSingle, container: vmsingle, create: true}
  - {<<: *component, kind: VMAlert, container: vmalert}
  - {<<: *component, kind: VMAnomaly, container: vmanomaly}
  - {<<: *component, kind: VMAuth, container: vmauth, create: true}
  - {<<: *component, kind: VLAgent, container: vlagent}
  - {<<: *component, kind: VLSingle, container: vlsingle, create: true}
  - {<<: *component, kind: VTAgent, container: vtagent}
  - {<<: *component, kind: VTSingle, container: vtsingle, create: true}
  - {<<: *component, kind: VLogs, container: vlogs}
  - {<<: *component, kind: VMCluster, path: spec.vminsert, container: vminsert}
  - {<<: *component, kind: VMCluster, path: spec.vmselect, container: vmselect}
  - {<<: *component, kind: VMCluster, path: spec.vmstorage, container: vmstorage}
  - {<<: *component, kind: VLCluster, path: spec.vlinsert, container: vlinsert}
  - {<<: *component, kind: VLCluster, path: spec.vlselect, container: vlselect}
  - {<<: *component, kind: VLCluster, path: spec.vlstorage, container: vlstorage}
  - {<<: *component, kind: VTCluster, path: spec.insert, container: vtinsert}
  - {<<: *component, kind: VTCluster, path: spec.select, container: vtselect}
  - {<<: *component, kind: VTCluster, path: spec.storage, container: vtstorage}
  - {<<: *component, kind: VMEstimator, path: spec.select, container: select}
  - {<<: *component, kind: VMEstimator, path: spec.storage, container: storage}
  - &load-balancer
    <<: *component
    kind: VMCluster
    path: spec.requestsLoadBalancer.spec
    when: {$.spec.requestsLoadBalancer.enabled: "true"}
    container: vmauth
  - {<<: *load-balancer, kind: VLCluster}
  - {<<: *load-balancer, kind: VTCluster}
  # A zone takes each field that it does not set from `zoneCommon`.
  - <<: *component
    kind: VMDistributed
    path: spec.vmauth.spec
    create: true
    when: {$.spec.vmauth.enabled: "|true"}
    container: vmauth
    fields: &standalone {<<: *fields, serviceAccountName: serviceAccountName}
  - &vm-agent
    <<: *component
    kind: VMDistributed
    path: spec.zoneCommon.vmagent.spec
    fields: *standalone
    container: vmagent
  - {<<: *vm-agent, path: spec.zones.*.vmagent.spec, fallback: spec.zoneCommon.vmagent.spec}
  - &vm-single
    <<: *component
    kind: VMDistributed
    path: spec.zoneCommon.vmsingle.spec
    fields: *standalone
    container: vmsingle
  - {<<: *vm-single, path: spec.zones.*.vmsingle.spec, fallback: spec.zoneCommon.vmsingle.spec}
  - &vm-insert
    <<: *component
    kind: VMDistributed
    path: spec.zoneCommon.vmcluster.spec.vminsert
    unsupported: [serviceAccountName]
    container: vminsert
  - {<<: *vm-insert, path: spec.zones.*.vmcluster.spec.vminsert, fallback: spec.zoneCommon.vmcluster.spec.vminsert}
  - &vm-select
    <<: *component
    kind: VMDistributed
    path: spec.zoneCommon.vmcluster.spec.vmselect
    unsupported: [serviceAccountName]
    container: vmselect
  - {<<: *vm-select, path: spec.zones.*.vmcluster.spec.vmselect, fallback: spec.zoneCommon.vmcluster.spec.vmselect}
  - &vm-storage
    <<: *component
    kind: VMDistributed
    path: spec.zoneCommon.vmcluster.spec.vmstorage
    unsupported: [serviceAccountName]
    container: vmstorage
  - {<<: *vm-storage, path: spec.zones.*.vmcluster.spec.vmstorage, fallback: spec.zoneCommon.vmcluster.spec.vmstorage}
  - <<: *vm-agent
    create: true
    when: {$.spec.zoneCommon.vmagent.spec: ""}
  - <<: *component
    kind: VLDistributed
    path: spec.vmauth.spec
    create: true
    when: {$.spec.vmauth.enabled: "|true"}
    container: vmauth
    fields: *standalone
  - &vl-agent
    <<: *component
    kind: VLDistributed
    path: spec.zoneCommon.vlagent.spec
    fields: *standalone
    container: vlagent
  - {<<: *vl-agent, path: spec.zones.*.vlagent.spec, fallback: spec.zoneCommon.vlagent.spec}
  - &vl-single
    <<: *component
    kind: VLDistributed
    path: spec.zoneCommon.vlsingle.spec
    fields: *standalone
    container: vlsingle
  - {<<: *vl-single, path: spec.zones.*.vlsingle.spec, fallback: spec.zoneCommon.vlsingle.spec}
  - &vl-insert
    <<: *component
    kind: VLDistributed
    path: spec.zoneCommon.vlcluster.spec.vlinsert
    unsupported: [serviceAccountName]
    container: vlinsert
  - {<<: *vl-insert, path: spec.zones.*.vlcluster.spec.vlinsert, fallback: spec.zoneCommon.vlcluster.spec.vlinsert}
  - &vl-select
    <<: *component
    kind: VLDistributed
    path: spec.zoneCommon.vlcluster.spec.vlselect
    unsupported: [serviceAccountName]
    container: vlselect
  - {<<: *vl-select, path: spec.zones.*.vlcluster.spec.vlselect, fallback: spec.zoneCommon.vlcluster.spec.vlselect}
  - &vl-storage
    <<: *component
    kind: VLDistributed
    path: spec.zoneCommon.vlcluster.spec.vlstorage
    unsupported: [serviceAccountName]
    container: vlstorage
  - {<<: *vl-storage, path: spec.zones.*.vlcluster.spec.vlstorage, fallback: spec.zoneCommon.vlcluster.spec.vlstorage}
  - <<: *vl-agent
    create: true
    when: {$.spec.zoneCommon.vlagent.spec: ""}
