"""What a chart's templates may do that one render does not show."""

import hashlib
import re
import threading
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache, cached

from presync.config.render import MIB
from presync.model.paths import Path
from presync.render.chart.model import Chart
from presync.render.templates.deadline import TooIntricateError
from presync.render.templates.program import INCLUDES, Program, Unit
from presync.render.templates.scan import WRITERS, Scan, ValuesWrite
from presync.render.templates.syntax import Call, Literal, TemplateSyntaxError

#: Functions whose result differs from one render to the next.
RANDOM = frozenset(
    """randAlphaNum randAlpha randNumeric randAscii randBytes randInt shuffle uuidv4 now ago htpasswd bcrypt
    encryptAES genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert
    genSignedCertWithKey""".split()  # noqa: SIM905
)
#: Functions that list a map in Go's order, which is random.
UNORDERED = frozenset(("keys", "values"))

_BLIND_TO_ORDER = frozenset(("sortAlpha", "len", "has", "mustHas", "empty", "fail"))
_KEEPS_ORDER = frozenset(("uniq", "compact", "without", "concat", "toStrings", "join", "printf"))
#: Room for 64 charts with few writes and lookups, and for fewer with many.
_CACHED_FACTS = 320_000
_MAX_ACTIONS = 200_000
_MAX_TEMPLATE_BYTES = 32 * MIB


@dataclass(frozen=True, slots=True)
class TemplateFeatures:
    writes: tuple[ValuesWrite, ...] = ()
    #: Some write may be reached in a way that the scan cannot follow, such as a computed name.
    hides_writes: bool = False
    #: Some named template writes, or is random, so a string given to `tpl` could include it.
    defines_writes: bool = False
    defines_random: bool = False
    uses_tpl: bool = False
    is_random: bool = False
    #: Those of `UNORDERED` whose order may reach the output.
    unordered: frozenset[str] = frozenset()
    #: The files that call `lookup`, or include something that does, and what they read of its result.
    lookup_files: frozenset[str] = frozenset()
    looked_up: frozenset[Path] = frozenset()
    revision_files: frozenset[str] = frozenset()
    #: Why the templates could not be scanned.
    gap: str = ""


def find_call(functions: frozenset[str], text: bytes) -> int | None:
    """The line at which a text that is no template, such as a values file, has an action that calls one."""
    names = "|".join(sorted(functions))
    call = re.search(rf"\{{\{{[^{{}}]{{0,500}}?(?<![\w.$\"])(?:{names})\b(?![\"=])".encode(), text)
    return call and text.count(b"\n", 0, call.start()) + 1


def _fingerprint(chart: Chart) -> bytes:
    digest = hashlib.sha256()
    for scope in chart.scopes():
        for name, data in scope.chart.templates.items():
            digest.update(ascii((scope.names, scope.chart.metadata.get("type"), name, len(data))).encode())
            digest.update(data)
    return digest.digest()


def _size(features: TemplateFeatures) -> int:
    return _CACHED_FACTS // 64 + len(features.writes) + len(features.looked_up) + len(features.lookup_files)


@cached(LRUCache(_CACHED_FACTS, _size), key=_fingerprint, lock=threading.Lock())
def features_of(chart: Chart) -> TemplateFeatures:
    """Cached by content, since most revisions of an app change its values and not its templates."""
    texts = [text for each in chart.family() for text in each.templates.values()]
    if sum(map(len, texts)) > _MAX_TEMPLATE_BYTES or sum(text.count(b"{{") for text in texts) > _MAX_ACTIONS:
        return _unread("the templates are too large to scan")
    try:
        return _read(Program(chart))
    except TemplateSyntaxError as error:
        return _unread(f"a template could not be scanned: {error}")
    except (TooIntricateError, RecursionError):
        return _unread("the templates are too intricate to scan")


def _read(program: Program) -> TemplateFeatures:
    scan = Scan(program)
    scan.run()

    def files(units: set[Unit]) -> frozenset[str]:
        return frozenset(unit.file for unit in program.files if unit in units)

    writing = program.reaching(lambda unit: unit.uses(WRITERS))
    random = program.reaching(lambda unit: unit.uses(RANDOM) or _in_tpl_text(unit, RANDOM))
    return TemplateFeatures(
        writes=tuple(scan.writes),
        hides_writes=any(_includes_by_guess(program, unit, writing) for unit in program.units),
        defines_writes=bool(writing),
        uses_tpl=any(unit.uses(frozenset({"tpl"})) for unit in program.units),
        defines_random=bool(random),
        is_random=bool(files(random)),
        unordered=frozenset(
            name for name in UNORDERED if files(program.reaching(partial(_shows_order, name)))
        ),
        lookup_files=files(program.reaching(lambda unit: unit.uses(frozenset({"lookup"})))),
        looked_up=frozenset(scan.looked_up),
        revision_files=files(program.reaching(lambda unit: "Revision" in unit.definition.fields)),
    )


def _unread(gap: str) -> TemplateFeatures:
    return TemplateFeatures(hides_writes=True, is_random=True, gap=gap)


def _includes_by_guess(program: Program, unit: Unit, writing: set[Unit]) -> bool:
    fits = (program.callees(call, unit) for call in unit.definition.calls if call.function in INCLUDES)
    return any(len(callees) > 1 and not writing.isdisjoint(callees) for callees in fits)


def _in_tpl_text(unit: Unit, functions: frozenset[str]) -> bool:
    texts = (call.arguments[0] for call in unit.definition.calls if call.function == "tpl" and call.arguments)
    return any(
        find_call(functions, text.text.encode(errors="replace"))
        for text in texts
        if isinstance(text, Literal) and text.text
    )


def _shows_order(function: str, unit: Unit) -> bool:
    calls = unit.definition.calls
    listings = {call.start for call in calls if call.function == function}
    pending = [call for call in calls if call.function in _BLIND_TO_ORDER] if listings else []
    while pending:
        inner = [argument for argument in pending.pop().arguments if isinstance(argument, Call)]
        listings -= {call.start for call in inner}
        pending += (call for call in inner if call.function in _KEEPS_ORDER)
    return bool(listings)
