# The sidecar reads this as /home/argocd/cmp-server/config/plugin.yaml.
#
# There is no `discover`, because Argo CD renders natively, without a word, whenever discovery fails.
# An Application chooses the plugin by name. Parameters only shape the render: a commit can change them.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: presync
spec:
  generate:
    command: [presync, argocd, generate]
  parameters:
    static:
      - name: releaseName
        title: "Helm: release name"
        tooltip: The Application's name by default.
      - name: valueFiles
        title: "Helm: values files"
        tooltip: Paths or globs, from the chart or, with a leading /, from the top of the repository.
        collectionType: array
      - name: values
        title: "Helm: inline values"
        tooltip: YAML, which wins over the values files.
      - name: parameters
        title: "Helm: parameters"
        tooltip: As with --set.
        collectionType: map
      - name: stringParameters
        title: "Helm: string parameters"
        tooltip: As with --set-string.
        collectionType: map
      - name: fileParameters
        title: "Helm: file parameters"
        tooltip: As with --set-file.
        collectionType: map
      - name: ignoreMissingValueFiles
        title: "Helm: ignore missing values files"
        itemType: boolean
      - name: skipCrds
        title: "Helm: skip CRDs"
        itemType: boolean
      - name: skipTests
        title: "Helm: skip tests"
        itemType: boolean
      - name: skipSchemaValidation
        title: "Helm: skip schema validation"
        itemType: boolean

      - name: namespace
        title: "Helm and Kustomize: namespace"
        tooltip: For Helm, the destination's by default.
      - name: kubeVersion
        title: "Helm and Kustomize: Kubernetes version"
        tooltip: The destination's by default.
      - name: apiVersions
        title: "Helm and Kustomize: API versions"
        tooltip: The destination's by default.
        collectionType: array

      - name: namePrefix
        title: "Kustomize: name prefix"
      - name: nameSuffix
        title: "Kustomize: name suffix"
      - name: images
        title: "Kustomize: images"
        tooltip: As with kustomize edit set image.
        collectionType: array
      - name: replicas
        title: "Kustomize: replicas"
        tooltip: A count for each workload's name.
        collectionType: map
      - name: commonLabels
        title: "Kustomize: common labels"
        tooltip: These reach selectors, unless labelWithoutSelector is true.
        collectionType: map
      - name: forceCommonLabels
        title: "Kustomize: overwrite labels"
        itemType: boolean
      - name: labelWithoutSelector
        title: "Kustomize: keep labels out of selectors"
        itemType: boolean
      - name: labelIncludeTemplates
        title: "Kustomize: put labels in templates"
        itemType: boolean
      - name: commonAnnotations
        title: "Kustomize: common annotations"
        collectionType: map
      - name: forceCommonAnnotations
        title: "Kustomize: overwrite annotations"
        itemType: boolean
      - name: commonAnnotationsEnvsubst
        title: "Kustomize: expand variables in annotations"
        itemType: boolean
      - name: patches
        title: "Kustomize: patches"
        tooltip: A YAML list, added to the kustomization's own.
      - name: components
        title: "Kustomize: components"
        collectionType: array
      - name: ignoreMissingComponents
        title: "Kustomize: ignore missing components"
        itemType: boolean

      - name: recurse
        title: "Directory: recurse"
        itemType: boolean
      - name: include
        title: "Directory: include"
        tooltip: One glob, in which * also matches / and {a,b} lists alternatives.
      - name: exclude
        title: "Directory: exclude"
        tooltip: One glob, which wins over include.
