"""Install the programs that presync and its tests run, from conda-forge into `.tools/`.

Usage: install_tools.py SET...    Each set lands in `.tools/SET/bin`.
"""

import asyncio
import sys
from pathlib import Path

import rattler

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


def kubernetes(version: str) -> list[str]:
    return [f"kubernetes-server=={version}", f"kubernetes-client=={version}", "etcd==3.4.16", "openssl=3"]


SETS = {
    "render": ["kubernetes-helm==4.2.0", "kustomize==5.8.1"],
    "helm3": ["kubernetes-helm==3.19.0"],
    "services": ["postgresql==17.10", "prometheus==2.34.0", "actionlint==1.7.12", "flux==2.8.8"],
    "kubernetes-1.29": kubernetes("1.29.4"),
    "kubernetes-1.30": kubernetes("1.30.3"),
    "kubernetes-1.31": kubernetes("1.31.4"),
    "kubernetes-1.32": kubernetes("1.32.3"),
    "kubernetes-1.33": kubernetes("1.33.4"),
    "kubernetes-1.34": kubernetes("1.34.3"),
}


async def install(name: str) -> None:
    stamp, wanted = TOOLS / name / ".installed", " ".join(SETS[name])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {wanted}", file=sys.stderr)
    records = await rattler.solve(
        ["conda-forge"], SETS[name], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, TOOLS / name, cache_dir=TOOLS / "cache", show_progress=False)
    stamp.write_text(wanted)


async def main(names: list[str]) -> None:
    if not names or not set(names) <= set(SETS):
        sys.exit(f"Name one or more of: {', '.join(SETS)}")
    for name in names:
        await install(name)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
