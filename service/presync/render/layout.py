"""What sort of source a directory is."""

from pathlib import Path

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def kustomization_file(directory: Path) -> Path | None:
    return next((directory / name for name in KUSTOMIZATION_NAMES if (directory / name).is_file()), None)


def is_chart(directory: Path) -> bool:
    """As in Argo CD, a kustomization beside Chart.yaml wins."""
    return (directory / "Chart.yaml").is_file() and kustomization_file(directory) is None


def only_directory(root: Path) -> Path:
    """The one directory in which an archive wraps its content, as `helm package` does, or else `root`."""
    entries = [entry for entry in root.iterdir() if not entry.name.startswith(".")]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else root
