# The Grafana operator. It applies the template as a strategic merge patch.
podFields:
  - group: grafana.integreatly.org
    kind: Grafana
    when: {spec.external: ""}
    container: grafana
    template: spec.deployment.spec.template
    # The version is either a whole image, or the tag of the default image.
    images: [{name: spec.version, version: [spec.version], when: {spec.version: ".*[:/].*"}}]
    presets:
      - securityContext.seccompProfile
      - container.readinessProbe
      - container.resources
      - container.securityContext.allowPrivilegeEscalation
      - container.securityContext.privileged
      - container.securityContext.readOnlyRootFilesystem
      - container.securityContext.runAsGroup
      - container.securityContext.runAsNonRoot
      - container.securityContext.runAsUser
