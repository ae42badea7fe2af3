apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-mirror
data:
  values: {{ toJson .Values | quote }}
  release: {{ toJson .Release | quote }}
  version: {{ .Capabilities.KubeVersion.Version | quote }}
  hasApplications: {{ .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/Application" | quote }}
  hasWidgets: {{ .Capabilities.APIVersions.Has "example.test/v1" | quote }}
---
apiVersion: v1
kind: List
items:
  - apiVersion: example.test/v1
    kind: Widget
    metadata:
      name: scalars
    spec:
      words: [yes, "yes", on, n, ~, "null", 2024-01-02, 1:30, =]
      numbers: [0755, 0o14, 0x1F, 1e3, 1.0, 1.5, 1_000, 9007199254740993, "1e3", "010"]
      text: "é 😀 \u2028 <&> \t"
      80: a key that is a number
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations:
    helm.sh/hook: pre-upgrade
