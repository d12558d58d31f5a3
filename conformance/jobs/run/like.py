"""`run --like CFG`."""

from dataclasses import replace

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.inputs.like import cases_like, left_out
from conformance.jobs.run.plan import Plan
from conformance.spec import Case
from conformance.workers.backend_selection import declared_dialect
from conformance.workers.registry import require_known


def like_model(plan: Plan) -> tuple[Plan, list[Case]]:
    """The plan in the dialect that `model` would take, and the cases."""
    assert plan.like
    if plan.suites:
        raise InputError("--like makes the cases of a run, so it does not go with --cases")
    network = read_network(plan.like, plan.dialect)
    require_known(plan.backends)
    if not plan.dialect and (declared := declared_dialect(plan.backends)):
        network = read_network(plan.like, declared)
    cases = cases_like(network, plan.like.stem, plan.seed)
    return replace(plan, dialect=network.dialect, left_out=left_out(network, cases)), cases
