"""The API server's answer to one apply, worked out without asking it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from presync.apiserver.admission import limit_ranger
from presync.apiserver.builtin import metadata
from presync.apiserver.builtin.handler import BuiltinHandler
from presync.apiserver.handler import Handler
from presync.apiserver.handlers import Handlers
from presync.apiserver.merge import methods
from presync.apiserver.merge.fields import owned_by_writer
from presync.apiserver.merge.serverside import owned_by
from presync.apiserver.refusals import UnmergeableError, invalid, unindexed
from presync.apiserver.write import RelatedObjects, Write
from presync.model.apply import ApplyRequest, Cause, Method, Prediction, Refusal
from presync.model.kinds import LIMIT_RANGE, POD, SECRET
from presync.model.masking.verdicts import without_values
from presync.model.objects import Key, Obj, dig, group_kind_of, name_of, namespace_of
from presync.model.paths import differences, overlaps, replaced, spell
from presync.state.base import Query
from presync.state.reader import Reader

_MANAGED_FIELDS = ("metadata", "managedFields")


class ApiServer:
    """Predicts the API server's answers for one verdict.

    `rendered` holds the sync's own objects, such as a CRD that it brings. With `limit_ranges`, a new Pod
    gets the defaults of its namespace's LimitRanges before it is validated.
    """

    def __init__(self, reader: Reader, rendered: Mapping[Key, Obj], *, limit_ranges: bool = False) -> None:
        self._around = RelatedObjects(reader, rendered)
        self._limits_pods = limit_ranges
        self._handlers = Handlers(self._around)

    def apply(self, treatment: ApplyRequest, live: Obj | None) -> Prediction:
        """The outcome of a create, if `live` is None, or else of an update. Unchanged, it is `live`."""
        prediction = self._create(treatment) if live is None else self._update_any(treatment, live)
        if (prediction.refusals or prediction.takeovers) and group_kind_of(treatment.manifest) == SECRET:
            refusals, takeovers = without_values(prediction.refusals), without_values(prediction.takeovers)
            return replace(prediction, refusals=refusals, takeovers=takeovers)
        return prediction

    def stored(self, treatment: ApplyRequest) -> Obj:
        """The object just after its create, less its status and whatever the server would allocate."""
        obj = self._create(treatment).object
        applied = treatment.manifest if treatment.method is Method.SERVER else None
        return _managed_by(treatment.manager, obj, applied, self._handlers.of(obj))

    def decoded(self, obj: Obj) -> Obj:
        """`obj` as the mutating admission plugins get it: with its defaults, and not yet validated."""
        return self._handlers.of(obj).normal_form(obj)

    def _create(self, treatment: ApplyRequest) -> Prediction:
        handler = self._handlers.of(treatment.manifest)
        try:
            sent = methods.created(treatment, handler)
        except UnmergeableError as error:
            return Prediction(handler.normal_form(treatment.manifest), (error.refusal,))
        plain = self._review(treatment, sent, {}, handler)
        if not (self._limits_pods and group_kind_of(sent) == POD and (ranges := self._limit_ranges(sent))):
            return plain
        decoded = self.decoded(sent)
        for path, _, value in differences(decoded, limit_ranger.with_defaults(decoded, ranges)):
            sent = replaced(sent, path, value)
        limited = self._review(treatment, sent, {}, handler)
        own = {each.path for each in plain.refusals}
        refusals = tuple(
            each
            if each.path in own
            else replace(
                each,
                detail=limit_ranger.after_defaults(each.detail, ranges),
            )
            for each in limited.refusals
            if each.path in own or not limit_ranger.defaults_clash(ranges)
        )
        return replace(limited, refusals=refusals)

    def _limit_ranges(self, pod: Obj) -> list[Obj]:
        namespace = namespace_of(pod)
        live = self._around.reader.find(Query(LIMIT_RANGE, namespace), limit_ranger.PURPOSE)
        brought = {
            key.name: self.decoded(obj)
            for key, obj in self._around.rendered.items()
            if key[:3] == (*LIMIT_RANGE, namespace)
        }
        return list(({name_of(obj): obj for obj in live} | brought).values())

    def _update_any(self, treatment: ApplyRequest, live: Obj) -> Prediction:
        """An object from a cluster is in normal form. One from a file may be trimmed, or be anything."""
        handler = self._handlers.of(treatment.manifest)
        try:
            prediction = self._update(treatment, live, handler)
            if not prediction.refusals:
                return prediction
        except (AttributeError, KeyError, TypeError):
            return self._update(treatment, handler.normal_form(live), handler)
        normal = handler.normal_form(live)
        return self._update(treatment, normal, handler) if any(differences(live, normal)) else prediction

    def _update(self, treatment: ApplyRequest, live: Obj, handler: Handler) -> Prediction:
        is_server_side = treatment.method is Method.SERVER
        if is_server_side and not dig(live, *_MANAGED_FIELDS):
            return self._first_apply(treatment, live, handler)
        prediction = self._attempt(treatment, live, handler)
        if prediction.refusals:
            return self._explained(prediction, treatment, live)
        # kubectl absorbs the client-side managers afterwards, and then applies again. If that second apply
        # fails, it only warns.
        migrates = is_server_side and treatment.via_kubectl and not treatment.absorbs
        if migrates and (former := methods.client_side_managers(live)):
            # What could conflict is ours by then, although the predicted managedFields do not say so.
            second = replace(treatment, absorbs=former, force_conflicts=True)
            again = self._attempt(second, prediction.object, handler)
            return prediction if again.refusals else replace(prediction, object=again.object)
        return prediction

    def _first_apply(self, treatment: ApplyRequest, live: Obj, handler: Handler) -> Prediction:
        """Where no manager is on record, the server makes one up that owns everything."""
        if self._around.reader.state.complete:
            prediction = self._update(
                treatment, _managed_by("before-first-apply", live, None, handler), handler
            )
            return replace(prediction, object=replaced(prediction.object, _MANAGED_FIELDS, None))
        # In a saved file they are more likely just hidden, as `kubectl get` does by default.
        prediction = self._explained(self._attempt(treatment, live, handler), treatment, live)
        # A merge may be invalid only because of a field that the apply would have removed.
        certain = tuple(each for each in prediction.refusals if each.cause is not Cause.MERGE)
        if certain != prediction.refusals:
            # So take it that the apply removes it, and judge no Pod of the invalid merge.
            owned = self._attempt(treatment, _managed_by(treatment.manager, live, live, handler), handler)
            prediction = replace(
                prediction, object=replaced(owned.object, _MANAGED_FIELDS, None), refusals=certain
            )
        reason = "it was saved without managedFields (--show-managed-fields), so no field counts as removed"
        return (
            replace(prediction, unchecked=(*prediction.unchecked, reason))
            if "spec" in live or "data" in live
            else prediction
        )

    def _attempt(self, treatment: ApplyRequest, live: Obj, handler: Handler) -> Prediction:
        try:
            merged, conflicts = methods.updated(treatment, live, handler)
        except UnmergeableError as error:
            return Prediction(handler.normal_form(treatment.manifest), (error.refusal,))
        is_patch = treatment.method in (Method.CLIENT, Method.HELM)
        # A custom resource's rules may refuse even a write that changes nothing.
        if merged is None or (merged is live and handler.strategic):
            return Prediction(live, sent=not is_patch)
        prediction = self._review(treatment, merged, live, handler)
        if is_patch and handler.strategic and merged == live:
            return replace(prediction, sent=False)
        if conflicts and not treatment.force_conflicts:
            return replace(prediction, refusals=conflicts + prediction.refusals)
        if conflicts:
            # After a switch to server-side apply, a manager conflicts with its own earlier updates.
            others = (each for each in conflicts if each.detail != owned_by(treatment.manager))
            taken = tuple(
                each for each in others if each.old not in (None, dig(prediction.object, *each.path))
            )
            return replace(prediction, takeovers=taken)
        return prediction

    def _review(self, treatment: ApplyRequest, merged: Obj, live: Obj, handler: Handler) -> Prediction:
        applied = treatment.method is Method.SERVER
        sent = metadata.with_bookkeeping(merged, live, status=handler.keeps_status)
        write = Write(live, sent, self._around.reader.state.version, self._around)
        refusals, unknown = handler.review(write, applied=applied)
        refusals += metadata.preconditions(merged, live)
        if unknown and isinstance(handler, BuiltinHandler) and handler.lenient:
            if exact := self._handlers.exact(merged):
                return self._review(treatment, merged, live, exact)
            write.unchecked += (f"presync does not know the field {spell(path)}" for path in unknown)
        elif treatment.strict or applied:
            status = 500 if applied else 422 if live else 400
            refusals += (
                invalid(path, f"a {merged['kind']} has no such field", status=status) for path in unknown
            )
        obj = live if write.new == live else write.new
        return Prediction(obj, _one_per_path(refusals), tuple(write.unchecked))

    def _explained(self, prediction: Prediction, treatment: ApplyRequest, live: Obj) -> Prediction:
        """Tell the faults of the manifest from those of the merge, and keep one refusal for each cause."""
        if all(each.cause is not Cause.INVALID for each in prediction.refusals):
            return prediction
        alone = {_likeness(each) for each in self._create(treatment).refusals}
        own = [
            each for each in prediction.refusals if each.cause is Cause.INVALID and _likeness(each) in alone
        ]
        fixed = [each for each in prediction.refusals if each.cause is Cause.IMMUTABLE]
        refusals = []
        for each in prediction.refusals:
            if each.cause is Cause.INVALID and each not in own:
                if not any(overlaps(each.path, other.path) for other in fixed):
                    refusals.append(replace(each, cause=Cause.MERGE, old=dig(live, *each.path)))
            elif each.cause is not Cause.IMMUTABLE or all(each.path != other.path for other in own):
                refusals.append(each)
        return replace(prediction, refusals=tuple(refusals))


def _managed_by(manager: str, obj: Obj, applied: Obj | None, handler: Handler) -> Obj:
    """`obj` with one manager, who owns the manifest that it applied or, without one, all of it."""
    owned = replaced(applied or obj, ("status",), None) if handler.keeps_status else applied or obj
    entry = {
        "manager": manager,
        "operation": "Apply" if applied else "Update",
        "apiVersion": obj["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": owned_by_writer(owned, handler.schema, applied=applied is not None),
    }
    result: Obj = replaced(obj, _MANAGED_FIELDS, [entry])
    return result


def _likeness(refusal: Refusal) -> object:
    return unindexed(refusal.path), refusal.detail


def _one_per_path(refusals: Iterable[Refusal]) -> tuple[Refusal, ...]:
    first: dict[object, Refusal] = {}
    for refusal in refusals:
        first.setdefault((refusal.cause, refusal.path), refusal)
    return tuple(first.values())
