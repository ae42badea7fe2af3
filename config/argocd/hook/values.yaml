# The Application's name. As a Helm parameter of an Application, write $ARGOCD_APP_NAME.
app: ""
# Where the destination cluster reaches the presync service.
url: http://presync.presync.svc:8080
# The PEM certificates that an https url is verified against, in place of the system's.
ca: ""
# presync:<this chart's appVersion> by default.
image: ""
# Only for an Application whose destination has no namespace.
namespace: ""

# Replaces the default, which is 50m and 64Mi with limits of 500m and 128Mi, whole.
resources: {}
labels: {}
nodeSelector: {}
tolerations: []
imagePullSecrets: []
# How long the hook tries to reach the service, as while that restarts. 120 by default.
waitSeconds: null
