"""The part of `admission-denied` that is about the rights of an account that the engine impersonates."""

from collections import defaultdict
from collections.abc import Iterator

from presync.apiserver.authorization import Authorizer, Right, role_of
from presync.model import kinds
from presync.model.apply import Method
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Ref
from presync.model.users import UserInfo
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.remedy.wording import listing

_RULE = "admission-denied"
_BINDINGS = (kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)
_RBAC_KINDS = (kinds.ROLE, kinds.CLUSTER_ROLE, *_BINDINGS)


def missing_rights(plan: Plan) -> Iterator[Finding]:
    """One finding for all that the account may not do, and one for each role or binding that escalates."""
    user = plan.applier.user
    if user is None or not plan.applier.impersonates:
        return
    now, later = (Authorizer(PlannedState(plan, synced=synced), user) for synced in (False, True))
    lacking: dict[str, list[Ref]] = defaultdict(list)
    for ref, namespace, right in _needed(plan):
        if not (now.allows(right, namespace) or later.allows(right, namespace)):
            lacking[f"{right}{f' in {namespace}' if namespace else ''}"].append(ref)
    refused = list(dict.fromkeys(ref for refs in lacking.values() for ref in refs))
    findings = [_forbidden(plan, user, list(lacking), refused)] if lacking else []
    for step in plan.of_kind(*_RBAC_KINDS):
        if step.action not in (Action.LEAVE, Action.PRUNE) and step.predicted and step.ref not in refused:
            role = plan.object_after(role_of(step.predicted)) if step.key.group_kind in _BINDINGS else None
            if beyond := now.escalation(step.predicted, role):
                findings.append(_escalation(plan, user, step, beyond))
    # What could not be read may grant the rest. The reader says so, and warns.
    namespaces = {"", plan.applier.storage_namespace, *(step.key.namespace for step in plan.steps)}
    if not any(plan.reader.was_forbidden(kind, each) for kind in _RBAC_KINDS for each in namespaces):
        yield from findings


def _needed(plan: Plan) -> Iterator[tuple[Ref, str, Right]]:
    for step in plan.steps:
        if resource := plan.catalog.preferred(step.key.group_kind):
            # The API server takes a request about a Namespace to be within that namespace.
            inside = step.key.name if step.key.group_kind == kinds.NAMESPACE else step.key.namespace
            for verb in _verbs(step):
                is_post = verb == "create" and not (step.treatment and step.treatment.method is Method.SERVER)
                right = Right(verb, step.key.group, resource.plural, "" if is_post else step.key.name)
                yield step.ref, step.key.namespace if is_post else inside, right
    if plan.applier.stores_release and (namespace := plan.applier.storage_namespace):
        for verb in ("list", "create", "update"):
            yield Ref("v1", "Secret", namespace), namespace, Right(verb, "", "secrets")


def _verbs(step: Step) -> tuple[str, ...]:
    """A server-side apply is a patch, even where it creates the object or changes nothing."""
    if step.treatment is None:
        return ("delete",) if step.action is Action.PRUNE else ()
    if step.treatment.skip:
        return ()
    always = ("patch",) if step.treatment.method is Method.SERVER else ()
    update = "update" if step.treatment.method is Method.REPLACE else "patch"
    if step.unread:
        return always
    by_action = {
        Action.CREATE: ("create",),
        Action.UPDATE: ("get", update),
        Action.RECREATE: ("delete", "create"),
    }
    return tuple(dict.fromkeys((*always, *by_action.get(step.action, ()))))


def _severity(plan: Plan) -> Severity:
    """In a state that is not complete, a binding may be left out or still arrive."""
    return Severity.BLOCK if plan.reader.state.complete else Severity.WARN


def _forbidden(plan: Plan, user: UserInfo, rights: list[str], refused: list[Ref]) -> Finding:
    others = [f"The same holds up {listing(map(str, refused[1:]))}."] if refused[1:] else []
    return Finding(
        _RULE,
        _severity(plan),
        refused[0],
        f"the engine applies this app as {user.name}, which may not {listing(rights)}",
        remedy=Remedy(
            "Grant the account these rights in an earlier change, or take the objects out of this app."
        ),
        notes=tuple(others),
    )


def _escalation(plan: Plan, user: UserInfo, step: Step, beyond: list[Right]) -> Finding:
    verb = "bind" if step.key.group_kind in _BINDINGS else "escalate"
    return Finding(
        _RULE,
        _severity(plan),
        step.ref,
        f"it grants rights that {user.name}, as which the engine applies it, does not hold: "
        f"{listing(dict.fromkeys(map(str, beyond)))}",
        remedy=Remedy(f"Grant less, or first give the account these rights or the verb {verb} on the role."),
    )
