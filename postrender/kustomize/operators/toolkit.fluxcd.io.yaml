# These Flux kinds name an image, but create no pods.
podFields:
  - {group: image.toolkit.fluxcd.io, kind: ImageRepository}
