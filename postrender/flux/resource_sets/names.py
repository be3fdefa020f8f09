"""The API group of flux-operator, and the kinds, labels and annotations in it."""

OPERATOR_GROUP = "fluxcd.controlplane.io"
PROVIDER_KIND = "ResourceSetInputProvider"
OWNER_LABEL_GROUP = f"resourceset.{OPERATOR_GROUP}"
RECONCILE_ANNOTATION = f"{OPERATOR_GROUP}/reconcile"
COPY_FROM_ANNOTATION = f"{OPERATOR_GROUP}/copyFrom"
