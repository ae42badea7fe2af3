# Prometheus alert rules. They expect the scrape job to be called presync.
groups:
  - name: presync.apps
    rules:
      - alert: PresyncAppHeld
        expr: |
          max by (engine, app, dest_cluster, dest_namespace, rule) (presync_app_held)
            * on (engine, app) group_left ()
          (time() - min by (engine, app) (presync_app_held_since_timestamp_seconds))
            > 1800
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.app }} has been held for {{ $value | humanizeDuration }} ({{ $labels.rule }})"
          description: Its latest revision is not being deployed. The verdict on presync's page has the remedy.

      - alert: PresyncOverridden
        expr: sum by (engine) (increase(presync_overrides_total[15m])) > 0
        labels:
          severity: info
        annotations:
          summary: An operator let a revision through at the {{ $labels.engine }} gate
          description: The verdict records the revision and the reason.

      - alert: PresyncUngatedSyncs
        # Every replica counts every sync.
        expr: |
          max by (reason) (increase(presync_argocd_ungated_syncs_total{reason!~"exempt|selective|not-asked"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Argo CD synced with no verdict ({{ $labels.reason }})
          description: The log lines "sync with no verdict" name the apps.

  - name: presync.service
    rules:
      - alert: PresyncDown
        expr: absent(up{job="presync"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of presync answers
          description: Gated syncs wait or fail until one does. The manual's page for each engine has the way out.

      - alert: PresyncChecksFailing
        expr: |
          (sum by (engine) (increase(presync_verdicts_total{engine!="api", decision="error"}[30m])) >= 3)
            / sum by (engine) (increase(presync_verdicts_total[30m]))
            > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the checks for {{ $labels.engine }} end in an error"
          description: Sources do not render, or a cluster cannot be read. By default an error holds the app.

      - alert: PresyncChecksSlow
        expr: |
          histogram_quantile(0.9, sum by (le) (rate(presync_check_duration_seconds_bucket{stage="total"}[15m]))) > 30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One check in ten takes more than {{ $value | humanizeDuration }}
          description: The dashboard's latency by stage says whether renders or the API server are slow.

      - alert: PresyncOverloaded
        expr: sum by (route) (increase(presync_http_requests_total{status="429"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: presync keeps turning away requests to {{ $labels.route }}
          description: Raise service.maxChecks or service.maxGateChecks with the Pod's resources, or add replicas.

      - alert: PresyncRequestsFailing
        expr: sum by (route) (increase(presync_http_requests_total{status=~"5.."}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Requests to {{ $labels.route }} keep failing
          description: The service's log has the cause.

      - alert: PresyncHistoryDown
        expr: min(presync_history_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: presync cannot reach its database
          description: Verdicts are unaffected, and wait on each Pod's disk. Do not delete the Pods meanwhile.

      - alert: PresyncVerdictsUnsaved
        expr: sum(increase(presync_history_writes_total{result="unsaved"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Verdicts were given that neither the database nor the disk could keep
          description: The state volume is probably full. Grow it, or lower service.retention.

      - alert: PresyncPredictionContradicted
        # A kind's series appears with its first event, which increase() would miss.
        expr: |
          sum by (kind) (
            increase(presync_disagreements_total[1h]) > 0
              or (presync_disagreements_total unless presync_disagreements_total offset 1h)
          )
        labels:
          severity: info
        annotations:
          summary: A dry run contradicted presync's prediction for a {{ $labels.kind }}
          description: Without dry runs, the verdict on such an object would have been wrong.

  - name: presync.engines
    rules:
      - alert: PresyncArgoCDUnwatched
        expr: time() - max(presync_argocd_last_poll_timestamp_seconds) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: presync cannot list Argo CD's Applications
          description: Syncs that have no verdict go uncounted. The service's log has the cause.

      - alert: PresyncArgoCDUnreachable
        expr: min(presync_argocd_api_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: presync cannot use Argo CD's API
          description: No sync can be checked, and by default each is held. The log names the token or the certificate.

      - alert: PresyncAdmissionNotReady
        expr: min(presync_argocd_admission_ready) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The API server may be unable to call presync's webhook
          description: A replica has no certificate, or cannot update the webhook's configuration. The log has the cause.

      - alert: PresyncAdmissionCertificateExpiring
        # presync renews its own with three and a half days left.
        expr: min(presync_argocd_admission_certificate_expiry_timestamp_seconds > 0) - time() < 2 * 86400
        labels:
          severity: warning
        annotations:
          summary: The webhook's certificate expires in {{ $value | humanizeDuration }}
          description: Renew the Secret that argocd.admission.tls names. In gate mode, syncs fail from then on.

      - alert: PresyncAdmissionSlow
        expr: sum(increase(presync_argocd_admissions_total{result=~"pending|dropped"}[15m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Syncs keep waiting for a verdict that takes longer than the API server waits
          description: Argo CD renders slowly or a cluster is slow. If checks queue, raise service.maxGateChecks.

      - alert: PresyncFluxUnwatched
        # Zero means that there is no Flux to poll.
        expr: time() - (max(presync_flux_last_poll_timestamp_seconds) > 0) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: presync cannot list Flux's sources
          description: A gated source stays on its pinned revision. The service's log has the cause.

      - alert: PresyncFluxEventsRefused
        expr: sum by (outcome) (increase(presync_flux_events_total{outcome=~"unauthorized|invalid"}[15m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: presync refuses Flux's events as {{ $labels.outcome }}
          description: The Provider's key must equal PRESYNC_FLUX_HMAC_KEY. Until then only polling finds revisions.
