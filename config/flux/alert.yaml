# Wakes presync as soon as a candidate has a new revision. Without it, the next poll does.
# Any other source that is listed here gets a report.
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata:
  name: presync
  namespace: flux-system
spec:
  providerRef:
    name: presync
  eventSources:
    - kind: GitRepository
      name: shop-candidate
    - kind: OCIRepository
      name: shop-candidate
