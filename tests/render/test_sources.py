import gzip
import os
import tarfile

import pytest

from presync.errors import LimitError, RenderError
from presync.render.archive import unpack
from presync.render.sources import EmptySourceError, PathSource, TextSource
from tests.support.charts import (
    archive,
    chart,
    chart_file,
    config_map_text,
    data_of,
    names,
    settings,
    target,
    write,
)


def refusal(path, **options):
    with pytest.raises(RenderError) as raised:
        PathSource(path, **options).render(target())
    return raised.value


def test_a_directory_is_read_at_any_depth_and_says_what_it_left_out(tmp_path):
    files = {
        "b.yml": config_map_text("b"),
        "a/deep.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}',
        "empty.yaml": "# nothing yet\n",
        "notes.md": "a: b: c",
        "settings.yaml": "kind: draft\n",
        ".github/ci.yaml": "a: b: c",
    }
    render = PathSource(write(tmp_path, files)).render(target())
    assert [manifest.location for manifest in render.manifests] == ["a/deep.json:1", "b.yml:1"]
    assert render.unchecked[0].reason.endswith(": settings.yaml")


@pytest.mark.parametrize(
    ("files", "file", "line"),
    [
        ({"sub/bad.yaml": "a: 1\nb: c: d\n"}, "sub/bad.yaml", 2),
        ({"typo.yaml": "apiversion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"}, "typo.yaml", 1),
        ({"mixed.yaml": config_map_text("b") + "---\nstray: 1\n"}, "mixed.yaml", 6),
        ({"shop/Chart.yaml": chart_file()}, "shop", None),
        ({"overlay/kustomization.yaml": ""}, "overlay", None),
    ],
)
def test_a_directory_is_never_read_in_part(tmp_path, files, file, line):
    error = refusal(write(tmp_path, {"a.yaml": config_map_text("a"), **files}))
    assert (error.file, error.line) == (file, line)


def test_a_directory_holds_no_link_out_and_no_pipe(tmp_path):
    write(tmp_path, {"outside.yaml": config_map_text("outside"), "app/a.yaml": config_map_text("a")})
    odd = tmp_path / "app/odd.yaml"
    odd.symlink_to("../outside.yaml")
    assert str(refusal(tmp_path / "app")) == "odd.yaml: leads outside the source"
    odd.unlink()
    os.mkfifo(odd)
    assert str(refusal(tmp_path / "app")) == "odd.yaml: is not a regular file"


def test_a_source_with_no_objects_is_an_error(tmp_path):
    write(tmp_path, {"directory/notes.md": "", "file.yaml": "# nothing\n"})
    for path in (tmp_path / "directory", tmp_path / "file.yaml", chart(tmp_path / "chart", {})):
        assert isinstance(refusal(path), EmptySourceError)
    with pytest.raises(EmptySourceError):
        TextSource("").render(target())


def test_a_missing_path_or_program_is_named(tmp_path):
    assert refusal(tmp_path / "absent").file == str(tmp_path / "absent")
    with pytest.raises(RenderError, match="no-such-helm was not found"):
        PathSource(chart(tmp_path, {})).render(target(limits={"helm": "no-such-helm"}))


def test_values_for_what_is_no_chart_are_not_ignored(tmp_path):
    write(tmp_path, {"a.yaml": config_map_text("a")})
    for path in (tmp_path, tmp_path / "a.yaml"):
        assert "is not a chart" in refusal(path, sets=("a=1",)).message


def test_a_packaged_chart_takes_values_from_outside_it(tmp_path):
    packaged = archive(
        {"shop/Chart.yaml": chart_file(), "shop/templates/a.yaml": config_map_text("a", k="{{ .Values.k }}")}
    )
    write(tmp_path, {"shop.tgz": packaged, "prod.yaml": "k: prod"})
    render = PathSource(tmp_path / "shop.tgz", values=(tmp_path / "prod.yaml",)).render(target())
    assert data_of(render, "a") == {"k": "prod"}


def test_an_archive_may_hold_links_that_stay_inside(tmp_path):
    write(tmp_path, {"app.tar.gz": archive({"./real": config_map_text("a")}, {"a.yaml": "real"})})
    assert names(PathSource(tmp_path / "app.tar.gz").render(target())) == ["a"]


WHOLE = archive({"a.yaml": config_map_text("a"), "b.yaml": os.urandom(5000)})
BAD_ARCHIVES = {
    "parent path": archive({"../escaped": "x"}),
    "absolute path": archive({"/escaped": "x"}),
    "link out": archive({}, {"link": "../outside"}),
    "absolute link": archive({}, {"link": "/"}),
    "chain of links": archive({}, {"a/b": "..", "c": "a/b/../outside"}),
    "write through a link": archive({"link/escaped": "x"}, {"link": ".."}),
    "link through a link": archive({}, {"link": "..", "link/escaped": "x"}),
    "hard link out": archive({}, {"link": "../outside"}, tarfile.LNKTYPE),
    "pipe": archive({}, {"pipe": ""}, tarfile.FIFOTYPE),
    "cut short": WHOLE[:-20],
    "tar cut at a header": gzip.compress(gzip.decompress(WHOLE)[:1100]),
    "no archive": b"apiVersion: v1",
    "empty": b"",
}


@pytest.mark.parametrize("data", BAD_ARCHIVES.values(), ids=BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_writes_nothing_outside(tmp_path, data):
    write(tmp_path, {"outside": "x"})
    with pytest.raises(RenderError):
        unpack(data, tmp_path / "into", settings())
    assert sorted(os.listdir(tmp_path)) == ["into", "outside"]


@pytest.mark.parametrize(
    ("files", "key"),
    [
        ({"zeros": bytes(2_000_000)}, "maxUnpackedBytes"),
        ({f"{n}": "" for n in range(60)}, "maxFiles"),
        ({f"{n}/" + "d/" * 30 + "f": "" for n in range(2)}, "maxFiles"),
    ],
)
def test_archives_and_directories_have_the_same_limits(tmp_path, files, key):
    files = {f"{name}.yaml": data for name, data in files.items()}
    limits = {"max_unpacked_bytes": 1_000_000, "max_files": 50}
    with pytest.raises(LimitError, match=key):
        unpack(archive(files), tmp_path / "into", settings(**limits))
    with pytest.raises(LimitError, match=key):
        PathSource(write(tmp_path / "plain", files)).render(target(limits=limits))
