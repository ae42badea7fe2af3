"""Print the Grafana dashboard.

Usage: make_dashboard.py > config/grafana/presync.json
"""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = options.DataSourceRef("prometheus", "${datasource}")
ENGINE = 'engine=~"$engine"'
APPS = f'{ENGINE}, dest_cluster=~"$cluster", dest_namespace=~"$namespace"'
APP = "engine, app, dest_cluster, dest_namespace"
COLUMNS = {"app": "App", "engine": "Engine", "dest_cluster": "Cluster", "dest_namespace": "Namespace"}
DECISION_COLOURS = {"allow": "green", "warn": "yellow", "block": "red", "error": "purple"}


def setting(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(name, value)


def steps(*colours: tuple[float | None, str]) -> dashboard.ThresholdsConfig:
    thresholds = [model.Threshold(value, colour) for value, colour in colours]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)


def instant(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expression).instant()


def number(title: str, description: str, expression: str, colours: dashboard.ThresholdsConfig) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(instant(expression))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(colours)
        .span(4)
        .height(4)
    )


def graph(title: str, description: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    """`lines` maps each legend to its query."""
    queries = [
        prometheus.Dataquery().ref_id(letter).expr(expression).legend_format(legend).range()
        for letter, (legend, expression) in zip(ascii_uppercase, lines.items(), strict=False)
    ]
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .targets(queries)
        .legend(legend)
        .unit(unit)
        .min(0)
        .fill_opacity(15)
        .span(8)
        .height(8)
    )


def listing(title: str, description: str, expression: str, columns: dict[str, str]) -> table.Panel:
    """One row for each series."""
    names = COLUMNS | columns
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(names)},
        "renameByName": names,
    }
    return (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(instant(expression).format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig("organize", options=arrangement))
        .filterable(True)
        .no_value("None")
        .span(12)
        .height(8)
    )


def per_minute(metric: str, by: str) -> str:
    return f"60 * sum by ({by}) (rate({metric}[$__rate_interval]))"


def latency(quantile: float, stages: str) -> str:
    buckets = f"rate(presync_check_duration_seconds_bucket{{{stages}}}[$__rate_interval])"
    return f"histogram_quantile({quantile}, sum by (stage, le) ({buckets}))"


def apps_deciding(decision: str) -> str:
    return f'count(max by ({APP}) (presync_app_decision{{{APPS}, decision="{decision}"}})) or vector(0)'


def overview() -> list[stat.Panel]:
    held_since = f"presync_app_held_since_timestamp_seconds{{{APPS}}}"
    bad, doubtful = (steps((None, "green"), (1, colour)) for colour in ("red", "yellow"))
    return [
        number(
            "Held apps",
            "Apps whose latest revision a gate keeps out.",
            f"count(max by ({APP}) ({held_since})) or vector(0)",
            bad,
        ),
        number(
            "Longest hold",
            "How long the app that has waited longest has been held.",
            f"(time() - min({held_since})) or vector(0)",
            steps((None, "green"), (1, "yellow"), (1800, "red")),
        ).unit("s"),
        number("Apps in error", "The latest check had no render or no state.", apps_deciding("error"), bad),
        number("Apps with warnings", "Let through, with something to fix.", apps_deciding("warn"), doubtful),
        number(
            "Apps allowed", "Let through with no warning.", apps_deciding("allow"), steps((None, "green"))
        ),
        number(
            "Replicas up",
            "With none, gated syncs wait or fail.",
            'sum(up{job="presync"}) or vector(0)',
            steps((None, "red"), (1, "green")),
        ),
    ]


def held_apps() -> table.Panel:
    reasons = f"max by ({APP}, rule) (presync_app_held{{{APPS}}})"
    since = f"min by (engine, app) (presync_app_held_since_timestamp_seconds{{{APPS}}})"
    return (
        listing(
            "Held apps: why, and since when",
            "A row for each rule that holds an app. `error` means no render or no state.",
            f"{reasons} * on (engine, app) group_left () {since} * 1000",
            {"rule": "Held by", "Value": "Since"},
        )
        .override_by_name("Since", [setting("unit", "dateTimeFromNow")])
        .sort_by([common.TableSortByFieldState().display_name("Since")])
        .span(24)
    )


def verdicts() -> list[timeseries.Panel | bargauge.Panel | table.Panel]:
    rates = graph(
        "Verdicts",
        "Verdicts a minute, by decision.",
        "opm",
        {"{{decision}}": per_minute(f"presync_verdicts_total{{{ENGINE}}}", "decision")},
    )
    for decision, colour in DECISION_COLOURS.items():
        rates.override_by_name(decision, [setting("color", {"mode": "fixed", "fixedColor": colour})])
    findings = "sort_desc(round(sum by (rule, severity) (increase(presync_findings_total[$__range]))) > 0)"
    errors = f'presync_verdicts_total{{{ENGINE}, decision="error"}}'
    return [
        rates,
        bargauge.Panel()
        .title("Findings by rule")
        .description("Over the chosen time, at every door.")
        .datasource(SOURCE)
        .with_target(instant(findings).legend_format("{{rule}} ({{severity}})"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .orientation(options.VizOrientation.HORIZONTAL)
        .thresholds(steps((None, "blue")))
        .min(0)
        .no_value("None")
        .span(8)
        .height(8),
        graph(
            "Errors and ways round the gate",
            "Checks that could not decide, overrides, and Argo CD syncs that had no verdict.",
            "opm",
            {
                "error at {{engine}}": per_minute(errors, "engine"),
                "override at {{engine}}": per_minute(f"presync_overrides_total{{{ENGINE}}}", "engine"),
                "no verdict: {{reason}}": (
                    "60 * max by (reason) (rate(presync_argocd_ungated_syncs_total[$__rate_interval]))"
                ),
            },
        ),
        listing(
            "Apps with unchecked objects",
            "What the latest verdict does not cover, often for want of a read permission.",
            f"max by ({APP}) (presync_app_unchecked{{{APPS}}}) > 0",
            {"Value": "Unchecked"},
        ).sort_by([common.TableSortByFieldState().display_name("Unchecked").desc(True)]),
        graph(
            "Unchecked objects",
            "Entries under `unchecked`, a minute.",
            "opm",
            {"{{engine}}": per_minute(f"presync_unchecked_total{{{ENGINE}}}", "engine")},
        ).span(12),
    ]


def admission() -> list[timeseries.Panel]:
    waits = "sum by (le) (rate(presync_argocd_admission_duration_seconds_bucket[$__rate_interval]))"
    return [
        graph(
            "Syncs at admission",
            "What the API server was told, a minute. `pending` is a check that took longer than it waits.",
            "opm",
            {"{{result}}": per_minute("presync_argocd_admissions_total", "result")},
        ),
        graph(
            "Delay that admission adds",
            "From the API server's call to presync's answer.",
            "s",
            {
                "median": f"histogram_quantile(0.5, {waits})",
                "95th percentile": f"histogram_quantile(0.95, {waits})",
            },
        ),
        graph(
            "Replicas that cannot gate",
            "Both should be 0. The log has the cause.",
            "short",
            {
                "webhook not ready": "sum(1 - presync_argocd_admission_ready)",
                "no answer from Argo CD": "sum(1 - presync_argocd_api_up)",
            },
        ),
    ]


def service() -> list[timeseries.Panel]:
    total = 'stage="total"'
    return [
        graph(
            "Time to a verdict",
            "The whole check, at every door.",
            "s",
            {"median": latency(0.5, total), "95th percentile": latency(0.95, total)},
        ),
        graph(
            "Latency by stage",
            "The 95th percentile. `render` is the renderer, `read` the API server, `store` the database.",
            "s",
            {"{{stage}}": latency(0.95, 'stage!="total"')},
        ),
        graph(
            "Checks in flight",
            "A full pool answers 429.",
            "short",
            {"{{pool}}": "sum by (pool) (presync_checks_in_flight)"},
        ),
        graph(
            "Refused and failed requests",
            "Answers from 400 up, a minute.",
            "opm",
            {
                "{{status}} {{route}}": per_minute(
                    'presync_http_requests_total{status=~"[45].."}', "route, status"
                )
            },
        ),
        graph(
            "History",
            "During a database outage, verdicts wait on each Pod's disk.",
            "short",
            {
                "replicas with no database": "sum(1 - presync_history_up)",
                "verdicts waiting": "sum(presync_history_spooled)",
            },
        ),
        graph(
            "Memory",
            "The service's own process. Renderers come on top.",
            "bytes",
            {"{{instance}}": 'process_resident_memory_bytes{job="presync"}'},
        ),
    ]


def choice(name: str, metric: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({metric}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(text="All", value="$__all"))
    )


def build() -> model.Dashboard:
    board = (
        dashboard.Dashboard("presync")
        .uid("presync")
        .description("Which apps are held and why, and how the service that holds them is doing.")
        .tags(["presync"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(choice("engine", "presync_verdicts_total", "engine"))
        .with_variable(choice("cluster", "presync_app_decision", "dest_cluster"))
        .with_variable(choice("namespace", "presync_app_decision", "dest_namespace"))
    )
    for title, panels in {
        "Apps": [*overview(), held_apps()],
        "Verdicts": verdicts(),
        "Argo CD's admission gate": admission(),
        "Service": service(),
    }.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for identity, placed in enumerate(built.panels, start=1):
        placed.id_val = identity
    return built


if __name__ == "__main__":
    print(JSONEncoder(sort_keys=True, indent=2).encode(build()))
