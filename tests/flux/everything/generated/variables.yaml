apiVersion: v1
kind: ConfigMap
metadata:
  name: variables-${region%%-*}
data:
  plain: $region and $${region} cost 5$$
  defaults: ${unset:=fallback} ${empty:-${region}} ${region:+other}
  case: ${region^} ${region^^}
  slices: ${region:3} ${region:3:4} is ${#region} long
  trimmed: ${path#*/} ${path##*/} ${path%.*} ${path%%.*}
  replaced: ${region/-/_} ${region//-/_} ${region/#eu/us} ${path//\//|}
  secret: token ${token}
  folded: a line that is long enough for the serialiser to fold it ${unset:=in the middle of this default}
  script: |
    echo "${region}" $HOME
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: verbatim
  labels:
    kustomize.toolkit.fluxcd.io/substitute: disabled
data:
  script: echo ${not.a.variable} $$
