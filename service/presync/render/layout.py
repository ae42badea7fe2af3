"""What sort of source a directory is."""

from pathlib import Path

_KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def kustomization_file(directory: Path) -> Path | None:
    return next((directory / name for name in _KUSTOMIZATION_NAMES if (directory / name).is_file()), None)


def is_chart(directory: Path) -> bool:
    """As in Argo CD, a kustomization beside Chart.yaml wins."""
    return (directory / "Chart.yaml").is_file() and kustomization_file(directory) is None
