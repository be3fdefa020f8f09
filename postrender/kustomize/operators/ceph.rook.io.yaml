# Rook. Its placements have no `nodeSelector`.
podFields:
  - &daemon
    group: ceph.rook.io
    kind: CephCOSIDriver
    path: spec
    container: rook-ceph-cosi-driver
    fields: &placement
      affinity.nodeAffinity: placement.nodeAffinity
      affinity.podAffinity: placement.podAffinity
      affinity.podAntiAffinity: placement.podAntiAffinity
      topologySpreadConstraints: placement.topologySpreadConstraints
      tolerations: placement.tolerations
      container.resources: resources
  - &labelled
    <<: *daemon
    kind: CephRBDMirror
    container: rbd-mirror
    fields:
      <<: *placement
      labels: labels
      annotations: annotations
      priorityClassName: priorityClassName
  - {<<: *labelled, kind: CephFilesystemMirror, container: fs-mirror}
  - {<<: *labelled, kind: CephFilesystem, path: spec.metadataServer, container: mds}
  - {<<: *labelled, kind: CephNFS, path: spec.server, container: nfs-ganesha}
  - {<<: *labelled, kind: CephNVMeOFGateway, container: nvmeof-gateway}
  - {<<: *labelled, kind: CephObjectStore, path: spec.gateway, when: {externalRgwEndpoints: ""}, container: rgw}
  - &cluster
    group: ceph.rook.io
    kind: CephCluster
    path: spec
    when: {external.enable: "|false"}
    container: mon
    images: [{name: cephVersion.image}]
    fields:
      <<: &all
        labels: labels.all
        annotations: annotations.all
        affinity.nodeAffinity: placement.all.nodeAffinity
        affinity.podAffinity: placement.all.podAffinity
        affinity.podAntiAffinity: placement.all.podAntiAffinity
        topologySpreadConstraints: placement.all.topologySpreadConstraints
        tolerations: placement.all.tolerations
        priorityClassName: priorityClassNames.all
      container.resources: resources.mon
  - {<<: *cluster, container: mgr, fields: {<<: *all, container.resources: resources.mgr}}
  - {<<: *cluster, container: osd, fields: {<<: *all, container.resources: resources.osd}}
  # A daemon's own affinity and priority replace those of `all`. Its tolerations add to them.
  - &override
    group: ceph.rook.io
    kind: CephCluster
    path: spec.placement.*
    container: mon
    overrideFields:
      affinity.nodeAffinity: nodeAffinity
      affinity.podAffinity: podAffinity
      affinity.podAntiAffinity: podAntiAffinity
      topologySpreadConstraints: topologySpreadConstraints
    ignore: [.*]
  - {<<: *override, path: spec, overrideFields: {priorityClassName: priorityClassNames.*}}
  # The arbiter does not inherit from `all`.
  - <<: *override
    path: spec.placement.arbiter
    fields: {affinity.nodeAffinity: nodeAffinity, tolerations: tolerations}
    overrideFields: {}
