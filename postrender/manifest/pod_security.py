"""The settings of a security context that depend on the operating system or on a host namespace."""

# fmt: off
LINUX_CONTEXT_FIELDS = (
    "allowPrivilegeEscalation", "appArmorProfile", "capabilities", "fsGroup", "fsGroupChangePolicy", "privileged",
    "procMount", "readOnlyRootFilesystem", "runAsGroup", "runAsUser", "seLinuxChangePolicy", "seLinuxOptions",
    "seccompProfile", "supplementalGroups", "supplementalGroupsPolicy", "sysctls",
)
# fmt: on
SYSCTL_PREFIXES = {"hostNetwork": ("net.",), "hostIPC": ("fs.mqueue.", "kernel.msg", "kernel.sem", "kernel.shm")}
"""The sysctls that a pod cannot set if it shares each namespace with the host."""
