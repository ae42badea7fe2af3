"""Charts and remote bases, which presync fetches for the renderers."""

import base64
import json
import subprocess

import pytest

from tests.flux.upstream import as_file, serving
from tests.repository.checkouts import IMAGE, Checkout, application, chart, publish, source
from tests.support.checks import run_cli
from tests.support.objects import config_map, deployment

LOGIN = "Basic " + base64.b64encode(b"robot:Zk83hs-kq92").decode()
BUMPED = {IMAGE: ("web:1.0.0", "web:1.1.0")}


def from_repository(url, version):
    return {"shop.yaml": application("shop", {"repoURL": url, "chart": "web", "targetRevision": version})}


def as_dependency(url, version):
    dependencies = [{"name": "web", "version": version, "repository": url}]
    own = chart("apps/shop", template="", dependencies=dependencies)
    return own | {"shop.yaml": application("shop"), "apps/shop/.helmignore": "*.tgz\n"}


def inflated(url, version):
    charts = [{"name": "web", "repo": url, "version": version, "releaseName": "shop"}]
    return {"shop.yaml": application("shop"), "apps/shop/kustomization.yaml": {"helmCharts": charts}}


@pytest.mark.parametrize("files", [from_repository, as_dependency, inflated])
@pytest.mark.parametrize("scheme", ["http", "oci"])
def test_a_chart_bump_is_fetched_once_and_then_comes_from_the_cache(checkout, host, files, scheme):
    url = publish(host, "1.0.0", "1.1.0")
    if scheme == "oci":
        url = host.host if files is from_repository else f"oci://{host.host}"
    checkout.commit(files(url, "1.0.0")).write(files(url, "1.1.0"))

    assert checkout.plan().changes == BUMPED
    host.asked.clear()
    assert (checkout.plan().changes, host.asked) == (BUMPED, [])


def test_a_range_is_never_cached(checkout, host):
    url = publish(host, "1.0.0", "1.1.0")
    checkout.commit(from_repository(url, "1.0.0")).write(from_repository(url, "1.*")).plan()
    publish(host, "1.2.0")

    assert checkout.plan().changes == {IMAGE: ("web:1.0.0", "web:1.2.0")}


@pytest.mark.parametrize("files", [from_repository, as_dependency, inflated])
def test_a_host_that_the_base_does_not_name_is_not_asked_until_it_is_allowed(checkout, host, tmp_path, files):
    with serving(tmp_path) as other:
        mentioned = {"notes.yaml": config_map(data={"url": other.url})}
        checkout.commit(mentioned | files(publish(host, "1.0.0"), "1.0.0")).write(
            files(publish(other, "1.1.0"), "1.1.0")
        )

        assert f"--allow-host {other.host}" in checkout.plan().errors["shop"]
        assert other.asked == []
        assert checkout.plan(f"--allow-host={other.host}").changes == BUMPED


def test_a_host_that_another_app_of_the_base_names_is_allowed(checkout, host):
    url = publish(host, "1.0.0")
    checkout.commit(as_dependency(url, "1.0.0"))

    plan = checkout.write(
        {"blog.yaml": application("blog", {"repoURL": url, "chart": "web", "targetRevision": "1.0.0"})}
    ).plan()

    assert plan.actions == [("create", "Deployment", "blog")]


def test_the_users_helm_login_is_used_and_never_shown(checkout, host):
    url = publish(host, "1.0.0", "1.1.0")
    host.login = LOGIN
    checkout.commit(from_repository(url, "1.0.0")).write(from_repository(url, "1.1.0"))

    assert "401" in checkout.plan().errors["shop"]
    subprocess.run(
        ["helm", "repo", "add", "ours", url, "--username=robot", "--password=Zk83hs-kq92"], check=True
    )
    assert checkout.plan().changes == BUMPED


def test_the_users_docker_login_is_used(checkout, host, tmp_path):
    publish(host, "1.0.0", "1.1.0")
    host.login = LOGIN
    (tmp_path / "home/.docker").mkdir()
    (tmp_path / "home/.docker/config.json").write_text(
        json.dumps({"auths": {host.host: {"auth": LOGIN.split()[1]}}})
    )

    assert (
        checkout.commit(from_repository(host.host, "1.0.0"))
        .write(from_repository(host.host, "1.1.0"))
        .plan()
        .changes
        == BUMPED
    )


def test_a_password_in_a_url_reaches_no_error(checkout, host):
    url = f"http://robot:Zk83hs-kq92@{host.host}/missing"

    plan = checkout.commit(from_repository(url, "1.0.0")).write(from_repository(url, "1.1.0")).plan()

    assert "could not be fetched" in plan.errors["shop"]
    assert "Zk83hs" not in json.dumps(plan)


@pytest.mark.parametrize(
    "entry", ["{url}/git/bases//overlay?ref=v{version}", "{url}/files/v{version}/web.yaml"]
)
def test_a_remote_base_with_the_users_git_settings(checkout, host, tmp_path, entry):
    for version in ("1.0.0", "1.1.0"):
        web = [deployment(image=f"web:{version}")]
        bases = {
            "overlay/kustomization.yaml": "resources: [../base]",
            "base/kustomization.yaml": "resources: [web.yaml]",
        }
        host.commit("bases", bases | {"base/web.yaml": web}, tag=f"v{version}")
        host.served[f"/files/v{version}/web.yaml"] = as_file(web), "text/yaml"
    if "/git/" in entry:
        host.login = LOGIN
        (tmp_path / "home/.gitconfig").write_text(f"[http]\nextraHeader = Authorization: {LOGIN}\n")

    def files(version):
        return {"apps/shop/kustomization.yaml": {"resources": [entry.format(url=host.url, version=version)]}}

    checkout.commit({"shop.yaml": application("shop")} | files("1.0.0"))

    assert checkout.write(files("1.1.0")).plan().changes == BUMPED


def test_repo_maps_another_repository_to_a_directory(checkout, tmp_path):
    for name in ("old", "new"):
        (tmp_path / "other" / name).mkdir(parents=True)
        (tmp_path / "other" / name / "web.yaml").write_bytes(as_file([deployment(image=f"web:{name}")]))
    other = "https://git.example.test/team/other"

    def at(path):
        return {"shop.yaml": application("shop", source(path, repoURL=other))}

    assert checkout.commit(at("old")).write(at("new")).plan(f"--repo={other}={tmp_path}/other").changes == {
        IMAGE: ("web:old", "web:new")
    }


def test_check_takes_a_chart_from_a_registry(host):
    publish(host, "1.0.0", "1.1.0")

    result = run_cli(
        "check", f"oci://{host.host}/web:1.1.0", f"--against=oci://{host.host}/web:1.0.0", "--diff"
    )

    assert result.output.startswith("ALLOW web in default")
    assert '"web:1.0.0" -> "web:1.1.0"' in result.output


def test_an_inflated_charts_schema_that_refers_to_a_url_is_left_out_and_that_is_said(
    checkout, host, tmp_path
):
    schema = json.dumps({"properties": {"app": {"$ref": f"{host.url}/schema.json"}}})
    Checkout(tmp_path / "charts").write(chart("web") | {"web/values.schema.json": schema})
    host.publish_chart(tmp_path / "charts/web")
    checkout.commit({"shop.yaml": application("shop"), "apps/shop/settings.yaml": config_map()})

    plan = checkout.write(inflated(f"{host.url}/charts", "1.0.0")).plan(f"--allow-host={host.host}")

    assert ("create", "Deployment", "shop") in plan.actions
    assert "values were not validated for web" in plan.reasons
    assert "/schema.json" not in host.asked
