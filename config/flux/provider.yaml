# The Secret holds PRESYNC_FLUX_HMAC_KEY under `token`, byte for byte: a trailing newline counts.
#   kubectl create secret generic presync-webhook -n flux-system --from-literal=token="$KEY"
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata:
  name: presync
  namespace: flux-system
spec:
  type: generic-hmac
  address: http://presync.presync.svc:8080/v1/flux/events
  secretRef:
    name: presync-webhook
