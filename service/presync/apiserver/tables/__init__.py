"""Each Kubernetes version's built-in resources and types, as `scripts/generate_tables.py` recorded them."""

import gzip
import json
from functools import cache
from pathlib import Path

from presync.model.catalog import Catalog, Resource
from presync.model.objects import Obj
from presync.model.version import NEWEST_MEASURED, OLDEST_MEASURED, KubeVersion


def builtin_catalog(version: KubeVersion) -> Catalog:
    """What an API server of this version serves by default."""
    return Catalog(Resource(*row) for row in table(nearest_minor(version))["resources"])


def nearest_minor(version: KubeVersion) -> int:
    """The minor version whose table serves this cluster."""
    return min(max(version, OLDEST_MEASURED), NEWEST_MEASURED).minor


@cache
def table(minor: int) -> Obj:
    loaded: Obj = json.loads(gzip.decompress(Path(__file__).with_name(f"1.{minor}.json.gz").read_bytes()))
    return loaded
