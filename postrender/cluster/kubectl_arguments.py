"""The arguments with which kubectl applies or deletes the objects on its stdin."""

FIELD_MANAGER = "postrender"
CASCADES = ("background", "foreground", "orphan")


def get_apply_arguments(force: bool, output: str = "name") -> tuple[str, ...]:
    flags = (f"--field-manager={FIELD_MANAGER}", f"--force-conflicts={str(force).lower()}")
    return "apply", "--server-side", *flags, f"--output={output}", "--filename=-"


def get_delete_arguments(cascade: str, wait: str) -> tuple[str, ...]:
    """Return the arguments of a deletion. `wait` is the timeout for the objects' removal; empty does not wait."""
    flags = (f"--cascade={cascade}", f"--timeout={wait}" if wait else "--wait=false", "--output=name")
    return "delete", "--ignore-not-found", *flags, "--filename=-"
