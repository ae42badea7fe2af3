resources: [../base]
namePrefix: old-
commonAnnotations:
  team: old
images:
  - {name: web, newTag: "2"}
