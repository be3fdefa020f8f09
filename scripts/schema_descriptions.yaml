# The description of each config field in the editor schema. A key is the end of a field's path, without list indexes.
# The longest matching key applies. `$` is the top level.
$.apiVersion: Optional. kustomize.config.k8s.io/v1beta1, or kustomize.config.k8s.io/v1alpha1 for a Component.
$.kind: Optional. Kustomization, or Component for a config that is listed under `components`.
metadata: Metadata of the config itself. It does not change the output.
substitute: Variables, as a mapping from name to value, that replace ${NAME}.
substituteFrom: ConfigMaps and Secrets whose keys become variables.
substituteFrom.optional: If true, an absent object is not an error.
streamVariables: The names of the variables that are also replaced in the input manifests.
openapi: An OpenAPI schema that gives the merge keys of custom kinds.
openapi.path: The path of the OpenAPI v2 document.
openapi.version: The Kubernetes version of the built-in schema.
configurations: Files that give name references and field specs for custom kinds.
resources: Files, directories, remote bases and inline objects to add.
bases: The deprecated name for directories in `resources`.
generators: Configs of kustomize's built-in generator kinds, as paths or inline YAML.
transformers: Configs of kustomize's built-in transformer kinds, as paths or inline YAML.
components: The directories of components, which are applied in order.
postRenderers: A list in the format of a Flux HelmRelease's `postRenderers`.
kustomize: One config, which is applied to the result of the previous item.
buildMetadata: With originAnnotations, each object gets an annotation with the file that it came from.
sortOptions: The order of the output.
order: fifo keeps the input order, and legacy sorts by kind.
legacySortOptions: The kinds that come first and last in the legacy order.
orderFirst: The kinds that come first, in this order.
orderLast: The kinds that come last, in this order.

# Selectors and the fields that entries share
target: Selects the objects that the entry applies to.
exclude: Selectors for objects that the entry skips.
apiVersion: The apiVersion of the object.
group: The API group of the object, such as apps.
version: The API version of the object, such as v1.
kind: The kind of the object, such as Deployment.
name: The name of the object.
namespace: The namespace of the object.
labelSelector: A Kubernetes label selector, such as app=web,tier!=cache.
annotationSelector: A selector on annotations, in the syntax of a label selector.
hook: Selects the Helm hooks that have this event.
source: A regular expression for the whole path of the chart template that produced the object.
when: Conditions. The entry skips an object unless all of them hold.
unless: Conditions. The entry skips an object if any of them holds.
expect: Conditions. The run fails unless all of them hold in each object that is not skipped.
optional: If true, it is not an error when the entry matches nothing.
validate: If false, the changes of this entry are not validated.

# Generators
configMapGenerator: ConfigMaps to create, or to merge into or replace existing ones.
secretGenerator: Secrets to create, or to merge into or replace existing ones.
generatorOptions: Options for every generated ConfigMap and Secret.
options: Options for this entry.
behavior: create (the default), merge or replace.
literals: Keys, each as KEY=VALUE.
files: Files that become keys, each as PATH or KEY=PATH.
envs: Files of KEY=VALUE lines.
env: One file of KEY=VALUE lines.
type: The type of the Secret. The default is Opaque.
labels: Labels to add to the generated object.
annotations: Annotations to add to the generated object.
disableNameSuffixHash: If true, no content hash is appended to the name.
immutable: If true, the generated object is immutable.

# Charts
helmCharts: Charts to render with helm. This requires --enable-helm.
helmCharts.name: The name of the chart.
helmCharts.version: The version of the chart.
helmCharts.namespace: The namespace of the release.
repo: The URL of the chart repository.
releaseName: The name of the release.
nameTemplate: A template for the release name, as in helm's --name-template.
kubeVersion: The Kubernetes version for Capabilities.KubeVersion.
valuesFile: A values file to use instead of the chart's default values.
includeCRDs: If true, the chart's crds directory is included.
skipHooks: If true, hooks are omitted.
skipTests: If true, tests are omitted.
devel: If true, pre-release versions are allowed.
debug: The equivalent of helm's --debug.
additionalValuesFiles: Further values files.
apiVersions: API versions for Capabilities.APIVersions.
valuesInline: Values, as a mapping.
valuesMerge: How `valuesInline` is combined with `valuesFile`.
helmGlobals: Settings for every entry of `helmCharts`.
chartHome: The directory that contains local charts. The default is charts.
configHome: The directory of helm's configuration.

# Patches
patchesStrategicMerge: Merge patches, as paths or inline YAML. `patches` replaces this field.
patches: Merge patches and JSON patches.
patchesJson6902: JSON patches, each with a target. `patches` replaces this field.
patches.path: The file that contains the patch.
patchesJson6902.path: The file that contains the patch.
patch: The patch, inline. A mapping is a merge patch, and a list is a JSON patch.
allowNameChange: If true, the patch may change the name of the object.
allowKindChange: If true, the patch may change the kind of the object.
preserve: Fields that keep their live values, such as the random passwords of a chart.
preserve.paths: The paths of the fields, such as data.password.

# Names, labels and replicas
$.namespace: The namespace to move every namespaced object to.
namePrefix: Text to prepend to the name of each object, and to the references to it.
nameSuffix: Text to append to the name of each object, and to the references to it.
$.labels: Labels to add to every object.
pairs: The labels, as a mapping from key to value.
includeSelectors: If true, the labels are also added to selectors and pod templates.
includeTemplates: If true, the labels are also added to pod templates.
includeVolumeClaimTemplates: If true, the labels are also added to a StatefulSet's claim templates.
labels.fields: Further fields that get the labels.
fields.path: The path of the field, with slashes.
fields.create: If true, an absent field is created.
commonLabels: Labels to add to every object, selector and pod template.
commonAnnotations: Annotations to add to every object and pod template.
replicas: Replica counts of workloads.
count: The number of replicas.

# Pods
pods: Changes to every pod and its containers.
pods.labels: Labels to add to the pod template, and never to a selector.
pods.annotations: Annotations to add to the pod template.
merge: Fields to merge in. They overwrite existing values.
default: Fields to set only where they are unset.
remove: The paths of fields to remove.
containers: Changes to containers and init containers.
containers.name: A regular expression for the names of the containers. The default is all of them.
containers.exclude: Regular expressions for the names of containers to skip.
restartOnChange: If true, a checksum annotation restarts the pods when a ConfigMap or Secret that they read changes.
podFields: Rows that tell `pods` where an operator's resource keeps the fields of its pods.
podFields.path: The path of the component, which is skipped if it is absent. Other paths start here.
podFields.create: If true, the operator runs the component even when `path` is absent.
podFields.when: &path-conditions Paths, each with a regular expression that its value must match.
container: The name of the main container. The default is main.
template: The path of a pod template. It takes every field that has no path, or that it already sets.
required: Paths with values that the CRD requires once their parent exists.
podFields.fields: The path of each pod field in the resource.
overrideFields: Like `fields`, for paths that are edited only where they are set.
shapes: The formats of fields that differ from those in a pod.
imagePullSecrets: names for a list of strings, or item for one mapping with a name.
defaults: Values that the operator uses only while a field is unset.
defaults.when: *path-conditions
values: The default values, by field.
presets: Fields that the operator sets itself, which `default` leaves unset.
fallback: Another component, from which this one takes each field that it does not set.
inherits: Another object, from which this one takes each field that it does not set.
nameLabel: The label that contains the name of the other object.
inherits.paths: A mapping from paths in this object to paths in the other object.
unsupported: Fields that are reported and not written.
ignore: Regular expressions for fields that the warning about unmapped fields omits.
podFields.images: The places where the resource names an image.
podFields.images.name: The path of the image name.
podFields.images.tag: The path of the tag.
podFields.images.version: The paths of a version that serves as the tag.
podFields.images.when: *path-conditions

# Images
images: Changes to the names, tags and digests of images.
imageTags: The deprecated name of `images`.
images.name: &image-name The name of the image to change.
imageTags.name: *image-name
newName: The new name of the image.
newTag: The new tag.
tagSuffix: Text to append to the tag.
digest: The new digest.
images.expect: &image-expect Conditions on the image before the change. The run fails unless all of them hold.
imageTags.expect: *image-expect
everywhere: If true, the image is also changed outside containers, such as in arguments and variables.
imageLock: The file that pins each image to a digest. `postrender images --lock` writes it.
mirrors: Rules that move images to other registries.
from: The registry or path prefix to replace.
to: The registry or path prefix that replaces it.
allowedRegistries: The registries that images may come from. Any other image fails the run.
ignoreImages: Strings that are not treated as images.

# Replacements and vars
replacements: Rules that copy a value from one object to fields of other objects.
replacements.path: A file that contains replacements.
replacements.source: The object and the field to copy from.
sourceValue: A literal value to use instead of `source`.
fieldPath: The dotted path of the field. The default is metadata.name.
targets: The objects and fields to copy to.
select: Selects the objects to change.
reject: Selectors for objects to skip.
fieldPaths: The dotted paths of the fields to set.
delimiter: Splits the value into parts, of which `index` selects one.
index: The index of the part.
options.create: If true, an absent field is created.
encoding: Accepted for compatibility with kustomize.
vars: Variables that replace $(NAME) with a field of an object. `replacements` replaces this field.
vars.name: The name of the variable.
objref: The object that has the value.
fieldref: The field that has the value.
