"""An Application's Helm, Kustomize and directory sources, as the repo server renders them."""
