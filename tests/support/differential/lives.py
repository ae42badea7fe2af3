"""Generates objects' lives: a create, then one update after another, by changing hands."""

import json
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from presync.model.apply import ApplyRequest, Method
from tests.support.differential import custom, others, workloads
from tests.support.differential.subject import Subject

SUBJECTS = [*workloads.SUBJECTS, *others.SUBJECTS, *custom.SUBJECTS]
ROUNDS = 8

#: Who may send a manifest, and how.
ACTORS = {
    "client": ApplyRequest({}, Method.CLIENT, "kubectl-client-side-apply"),
    "server": ApplyRequest({}, Method.SERVER, "gitops"),
    "server, another manager": ApplyRequest({}, Method.SERVER, "other"),
    "server, as kubectl, not forced": ApplyRequest({}, Method.SERVER, "kubectl", force_conflicts=False),
    "replace": ApplyRequest({}, Method.REPLACE, "kubectl-replace"),
    "helm": ApplyRequest({}, Method.HELM, "helm"),
}
#: Steps that only set the scene: a merge patch from a controller, and a new status.
EDIT, STATUS = "edit", "status"

_KUBECTL = ["client"] * 4 + ["server"] * 4 + [name for name in ACTORS if name != "helm"]


@dataclass
class Life:
    subject: Subject
    #: For each round, an actor and the slots that it changes. The first round creates the object.
    steps: list
    number: int = 0
    name: str = ""
    #: The slots of the last manifest that the server accepted.
    choices: dict = field(default_factory=dict)

    def manifest(self, choices, namespace):
        obj = self.subject.manifest(choices)
        text = json.dumps(obj).replace("$NAME", self.name).replace("$PLURAL", self.name.partition(".")[0])
        for index in (1, 2, 3):
            unique = 3 * self.number + index
            text = text.replace(f"$IP{index}", f"10.96.{200 + unique // 250 % 50}.{unique % 250 + 1}")
            text = text.replace(f'"$PORT{index}"', str(30000 + unique % 2700))
        obj = json.loads(text)
        obj["metadata"] |= {"name": self.name} | ({"namespace": namespace} if namespace else {})
        return obj


@st.composite
def _life(draw, subjects):
    # Hypothesis favours first and repeated choices, and this wants them spread evenly.
    random = draw(st.randoms(use_true_random=True))
    subject = random.choices(subjects, [each.weight for each in subjects])[0]
    # A few slots for a whole life, so that different hands meet on the same fields.
    slots = random.sample(list(subject.slots), min(len(subject.slots), draw(st.integers(2, 5))))

    def changes(most):
        return {
            slot: random.choice(subject.options(slot))
            for slot in random.sample(slots, random.randint(0, most))
        }

    by_helm = random.random() < 0.3
    steps = [("helm" if by_helm else random.choice(_KUBECTL), changes(len(slots)))]
    for index in range(1, ROUNDS + 1):
        actors = [*_KUBECTL, EDIT, EDIT, *[STATUS] * (3 if subject.statuses else 0)]
        actor = "helm" if by_helm and index % 3 != 2 else random.choice(actors)
        steps.append((actor, random.choice(subject.statuses) if actor == STATUS else changes(2) | changes(1)))
    return Life(subject, steps)


def generate(count, chosen_seed, subjects):
    """`count` lives. The same seed gives the same ones."""
    lives = []

    @seed(chosen_seed)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(_life(subjects))
    def collect(life):
        lives.append(life)

    collect()
    return lives
