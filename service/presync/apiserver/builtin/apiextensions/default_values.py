"""The defaults in a CRD's schema. See `ValidateDefaults` in apiextensions-apiserver."""

from presync.apiserver.builtin.apiextensions.places import Place
from presync.apiserver.custom import embedded
from presync.apiserver.custom.nodes import UNPAIRED, Node
from presync.apiserver.custom.rules import RuleRunner
from presync.apiserver.custom.shaping import Shaper
from presync.apiserver.custom.validation import SchemaValidator
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import OBJECT_META, Schema, builtin_types
from presync.apiserver.tables import nearest_minor
from presync.apiserver.write import Write


def _node(place: Place) -> Node | None:
    """The default, if the server validates it. It does not look under `additionalProperties`."""
    if "default" not in place.raw or place.in_map or place.in_branch:
        return None
    return Node(place.raw["default"], UNPAIRED, Schema(place.raw), (*place.path, "default"))


def _shaped(node: Node) -> Shaper:
    shaper = Shaper(drops_nulls=False, fills_defaults=False)
    shaper.shape(node.value, node.schema, node.path)
    return shaper


def unpruned(place: Place) -> Refusals:
    if (node := _node(place)) and not place.in_envelope:
        yield from (invalid(path, "the schema has no such field") for path in _shaped(node).unknown)


def violations(place: Place, write: Write) -> Refusals:
    """A default must be valid as it stands, without the defaults of its own fields."""
    if not (node := _node(place)):
        return
    refusals = list(SchemaValidator(write.version.minor, of_default=True).run(node))
    for path, resource in _shaped(node).embedded:
        object_meta = builtin_types(nearest_minor(write.version)).named(OBJECT_META)
        refusals += embedded.violations(resource, path, object_meta, [])
    if place.in_envelope:
        write.unchecked.append("presync does not check that the defaults in its schema make valid metadata")
    elif not refusals:
        runner = RuleRunner(False, write.unchecked)
        found = [
            *runner.run(node._replace(old=node.value)),
            *(runner.run(node) if write.version >= (1, 30) else ()),
        ]
        refusals = [invalid(each.path, f"the default breaks a rule: {each.detail}") for each in found]
    yield from refusals
