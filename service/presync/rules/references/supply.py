"""Whether a Pod will find what it needs, and if not, why."""

from presync.model import kinds
from presync.model.apply import Role
from presync.model.objects import Key, Obj, dig, name_of
from presync.model.workloads import ordinals
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import claims_of
from presync.plan.unread import unread_prunes
from presync.plan.view import ClusterView
from presync.rules.apply.cascade.garbage import Ownership
from presync.rules.references import producers
from presync.rules.references.consumers import Consumer, Start, may_be_rewritten
from presync.rules.references.lacks import Fault, Lack
from presync.rules.references.makers import Makers
from presync.rules.references.needs import Need
from presync.rules.references.order import SyncOrder
from presync.rules.references.producers import Production
from presync.rules.reloads.names import PROVIDER_CLASS
from presync.rules.reloads.uses import uses_of
from presync.state.base import Query
from presync.state.reader import optional

#: ConfigMaps that Kubernetes, OpenShift and Istio put into every namespace.
_PUBLISHED = ("kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert")
_TOKEN_TYPE = "kubernetes.io/service-account-token"
_TOKEN_ENTRIES = ("token", "ca.crt", "namespace", "service-ca.crt")
_MAKES = optional("it may have missed one that makes what new Pods need")


class Supply:
    """One for each plan. No read that it makes of a needed object leaves a gap: the caller weighs those."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._order = plan.derived(SyncOrder)
        steps = plan.of_kind(*producers.KINDS)
        self._produced_today = producers.by_secret(step.live for step in steps)
        self._produced = producers.by_secret(step.predicted for step in steps)

    def lack(self, need: Need, consumer: Consumer) -> Lack | None:
        source = need.source
        if source.group_kind == kinds.CONFIG_MAP and source.name in _PUBLISHED:
            return None
        step = self._plan.by_key.get(source)
        lack = self._of_step(need, consumer, step) if step else self._of_live(need)
        if lack is None or not (consumer.is_changed or lack.fault in (Fault.REMOVED, Fault.UNDECLARED)):
            return None
        if lack.fault in (Fault.LATE, Fault.FLEETING, Fault.TERMINATING):
            return lack
        if source.group_kind == kinds.CLAIM and self._is_templated(source):
            return None if lack.fault is not Fault.REMOVED else lack._replace(is_certain=False)
        lack = self._despite_producers(need, consumer, lack)
        if lack and source.group_kind == kinds.SECRET and self._may_hide_producers(source.namespace):
            lack = lack._replace(is_certain=False)
        return lack and self._despite_makers(need, consumer, lack)

    def _of_step(self, need: Need, consumer: Consumer, step: Step) -> Lack | None:
        is_unmade = step.role is Role.TEST and not (consumer.step and consumer.step.role is Role.TEST)
        after, had = step.live if is_unmade else step.predicted, need.is_met_by(step.live)
        may_have = step.unread and (self._order.is_upgrade or after is None)
        if had and self._order.deletes_former_resource(step):
            return Lack(Fault.REMOVED, through=step.key)
        if after and (need.is_met_by(after) or _is_filled(need, step, after)):
            if step.action is not Action.RECREATE and _is_terminating(need, step.live):
                return Lack(Fault.TERMINATING)
            lack = self._untimely(consumer, step, is_new=not (had or may_have))
            return lack and lack._replace(of_entry=lack.fault is Fault.LATE and step.live is not None)
        if had:
            return Lack(Fault.REMOVED, of_entry=after is not None)
        is_new = consumer.is_changed and need.target not in consumer.earlier and not consumer.is_hook
        has_entries = dig(after, "data") or dig(after, "stringData")
        if may_have and has_entries and (is_new or may_be_rewritten(step)):
            return Lack(Fault.UNDECLARED, of_entry=True, is_certain=False)
        is_unknown = may_have or (after is None and not self._plan.reader.state.complete)
        return Lack(Fault.UNKNOWN if is_unknown else Fault.ABSENT, of_entry=after is not None)

    def _untimely(self, consumer: Consumer, step: Step, *, is_new: bool) -> Lack | None:
        starts = consumer.start is Start.WITH_THE_SYNC
        if is_new and starts and consumer.step and self._order.waits_for(consumer.step, step):
            is_certain = self._plan.reader.state.complete and not step.unread
            return Lack(Fault.LATE, is_certain=is_certain and self._plan.applier.owner is not None)
        return Lack(Fault.FLEETING) if self._order.is_gone_for(consumer.step, step) else None

    def _of_live(self, need: Need) -> Lack | None:
        reader, query = self._plan.reader, Query.of(need.source)
        is_readable = reader.may_read(query)
        obj = reader.get(need.source) if is_readable else None
        if is_readable and reader.lacks(query):
            return Lack(Fault.ABSENT)
        if need.source in self._plan.derived(unread_prunes):
            return Lack(Fault.REMOVED, is_certain=False)
        if obj is None:
            return self._withdrawn(need) or Lack(Fault.UNKNOWN)
        if not need.is_met_by(obj):
            return Lack(Fault.ABSENT, of_entry=True)
        if _is_terminating(need, obj):
            return Lack(Fault.TERMINATING)
        owners = self._plan.derived(Ownership).owners(obj)
        steps = [self._plan.by_key.get(owner) for owner in owners]
        if steps and all(step and step.action is Action.PRUNE for step in steps):
            return Lack(Fault.REMOVED, through=owners[0])
        withdrawn = self._withdrawn(need)
        return withdrawn if withdrawn and withdrawn.through in owners else None

    def _withdrawn(self, need: Need) -> Lack | None:
        """The loss of a Secret or key that one of the app's producers declares today, and then no longer."""
        now = {each.producer: each for each in self._produced.get(need.source, ())}
        for was in self._produced_today.get(need.source, ()):
            successor = now.get(was.producer)
            if was.owns and was.gives(need.entry) and not (successor and successor.gives(need.entry)):
                is_certain = not was.fails and (successor is None or successor.owns)
                return Lack(Fault.REMOVED, successor is not None, was.producer, is_certain=is_certain)
        return None

    def _despite_producers(self, need: Need, consumer: Consumer, lack: Lack) -> Lack | None:
        for production in self._productions(need, consumer, lack):
            step = self._plan.by_key.get(production.producer)
            is_changed = step is not None and step.action is not Action.LEAVE
            if not production.gives(need.entry):
                is_new = need.target not in consumer.earlier
                if lack.fault is Fault.ABSENT or (lack.fault is Fault.UNKNOWN and production.owns and is_new):
                    lack = Lack(Fault.ABSENT, of_entry=True, through=production.producer)
            elif not is_changed and lack.fault is Fault.ABSENT and (production.fails or lack.of_entry):
                lack = lack._replace(through=production.producer)
            elif self._is_triggered(production):
                is_new = lack.fault is Fault.ABSENT or (step is not None and step.action is Action.CREATE)
                late = (
                    self._untimely(consumer, step, is_new=is_new and lack.fault is not Fault.REMOVED)
                    if step
                    else None
                )
                if late is None or (late.fault is Fault.FLEETING and not production.owns):
                    return None
                is_certain = late.is_certain and lack.fault is Fault.ABSENT
                return late._replace(through=production.producer, is_certain=is_certain)
        return lack

    def _productions(self, need: Need, consumer: Consumer, lack: Lack) -> list[Production]:
        """Other apps' producers are read only where the answer can change the verdict."""
        source, own = need.source, self._produced.get(need.source, [])
        if source.group_kind != kinds.SECRET or any(each.gives(need.entry) for each in own):
            return own
        wanted = producers.KINDS
        if lack.fault is Fault.UNKNOWN:
            if need.target in consumer.earlier:
                return own
            wanted = tuple(
                kind for kind in wanted if self._plan.reader.may_read(Query(kind, source.namespace))
            )
        live = ClusterView.after(self._plan).by_key(wanted, source.namespace, _MAKES)
        return producers.by_secret(live.values()).get(source, [])

    def _may_hide_producers(self, namespace: str) -> bool:
        return any(self._plan.reader.was_forbidden(kind, namespace) for kind in producers.KINDS)

    def _is_triggered(self, production: Production) -> bool:
        """The Secrets Store driver writes a class's Secrets only while a Pod mounts that class."""
        producer = production.producer
        if producer.group_kind != PROVIDER_CLASS:
            return True
        workloads = ClusterView.after(self._plan).by_key(kinds.WORKLOADS, producer.namespace, _MAKES)
        return any(producer in uses_of(obj) for obj in workloads.values())

    def _despite_makers(self, need: Need, consumer: Consumer, lack: Lack) -> Lack | None:
        if lack.fault is Fault.UNKNOWN and need.target in consumer.earlier:
            return lack
        maker = self._plan.derived(Makers).of(need, consumer)
        if maker is None or lack.fault in (Fault.LATE, Fault.FLEETING):
            return lack
        # A hook that finds the object in place may leave it alone, and the prune comes afterwards.
        if maker.names_it and (lack.fault is not Fault.REMOVED or lack.of_entry):
            return None
        return lack._replace(maker=maker.step.key, is_certain=False)

    def _is_templated(self, claim: Key) -> bool:
        """Whether a StatefulSet makes this claim for one of its Pods."""
        number = claim.name.rpartition("-")[2]
        if not (number.isascii() and number.isdecimal() and len(number) < 10):
            return False
        sets = ClusterView.after(self._plan).by_key([kinds.STATEFUL_SET], claim.namespace, _MAKES)
        return any(
            int(number) in ordinals(each) and claim.name in map(name_of, claims_of(each, int(number)))
            for each in sets.values()
        )


def _is_filled(need: Need, step: Step, obj: Obj) -> bool:
    """Whether the token controller adds the key, or the render does not settle which keys there are."""
    if obj.get("type") == _TOKEN_TYPE and need.entry in _TOKEN_ENTRIES:
        return True
    unknown = step.manifest.unknown if step.manifest else ()
    return any(each.path in ((), ("data",), ("stringData",), ("binaryData",)) for each in unknown)


def _is_terminating(need: Need, live: Obj | None) -> bool:
    return need.source.group_kind == kinds.CLAIM and bool(dig(live, "metadata", "deletionTimestamp"))
