"""What `conformance strength` prints. Its tables are Markdown, as the manual has them."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from conformance.jobs.strength.alternatives import ALTERNATIVES
from conformance.jobs.strength.fixed import TOLERANCES
from conformance.jobs.strength.run import Score
from conformance.jobs.strength.trials import GATE, PROFILES, USUAL
from conformance.judge.causes.catalogue import catalogue
from conformance.wording import counted

_JUDGES = {
    GATE: ("the suites", "derived"),
    **{name: ("the suites", f"{name}'s default") for name in TOLERANCES},
    USUAL: ("one random tensor per op", "torch's default"),
}


def strength_text(score: Score) -> str:
    return "\n".join([*_tables(score), *_shortfalls(score), "Holds." if score.holds else "Does not hold."])


def strength_json(score: Score) -> str:
    judges = {
        judge: {
            "caught": score.failing(judge, score.mistakes),
            "false_alarms": score.failing(judge, score.alternatives),
        }
        for judge in ([GATE] if score.gate_only else [*_JUDGES, *PROFILES])
    }
    seeds = [
        {"seed": seed, "missed": score.missed(seed), "false_alarms": score.false_alarms(seed)}
        for seed in score.by_seed
    ]
    document = {
        "format": 1,
        "holds": score.holds,
        "mistakes": score.mistakes,
        "alternatives": score.alternatives,
        "judges": judges,
        **({} if score.gate_only else {"named": score.named, "misnamed": score.misnamed}),
        "seeds": seeds,
        "trials": [asdict(trial) | {"causes": sorted(set(trial.causes) - {""})} for trial in score.trials],
    }
    return json.dumps(document, indent=1)


def catalogue_text() -> str:
    mistakes = (f"{one.name}\n  {one.does}\n  {one.fix}" for one in catalogue().values())
    alternatives = (f"{one.name} (correct)\n  {one.does}" for one in ALTERNATIVES.values())
    return "\n".join([*mistakes, *alternatives])


def _tables(score: Score) -> Iterator[str]:
    mistakes, alternatives = len(score.mistakes), len(score.alternatives)
    yield f"| cases | tolerance | mistakes caught, of {mistakes} | false alarms, of {alternatives} |"
    yield "|---|---|---|---|"
    for judge in [GATE] if score.gate_only else _JUDGES:
        cases, tolerance = _JUDGES[judge]
        caught, alarms = (len(score.failing(judge, names)) for names in (score.mistakes, score.alternatives))
        yield f"| {cases} | {tolerance} | {caught} | {alarms} |"
    if score.by_seed:
        caught = mistakes - max(len(score.missed(seed)) for seed in score.by_seed)
        alarms = max(len(score.false_alarms(seed)) for seed in score.by_seed)
        worst = f"the suites, worst of {counted(len(score.by_seed), 'fresh seed')}"
        yield f"| {worst} | derived | {caught} | {alarms} |"
    yield ""
    if score.gate_only:
        return
    yield f"| profile | {' | '.join(PROFILES)} |"
    yield "|---" * (len(PROFILES) + 1) + "|"
    for title, names in (("mistakes caught", score.mistakes), ("false alarms", score.alternatives)):
        counts = (str(len(score.failing(profile, names))) for profile in PROFILES)
        yield f"| {title}, of {len(names)} | {' | '.join(counts)} |"
    yield ""
    yield (
        f"The diagnosis names {len(score.named)} of the {mistakes} mistakes "
        f"({len(score.named_alone)} alone), and a wrong cause for {len(score.misnamed)}."
    )


def _shortfalls(score: Score) -> Iterator[str]:
    for seed in (None, *score.by_seed):
        where = "" if seed is None else f" with --seed {seed}"
        yield from (f"missed{where}: {name}" for name in score.missed(seed))
        for trial in score.trials if seed is None else score.by_seed[seed]:
            if trial.name in score.alternatives and GATE in trial.failed:
                yield f"false alarm{where}: {trial.name}, in {trial.failed[GATE]}"
    for trial in (trial for trial in score.trials if trial.name in score.alternatives):
        alarms = (profile for profile in PROFILES if profile in trial.failed)
        yield from (f"false alarm under {one}: {trial.name}, in {trial.failed[one]}" for one in alarms)
    yield from (f"wrong cause: {name}" for name in score.misnamed)
    if not score.gate_only and (unnamed := sorted({*score.mistakes} - {*score.named})):
        yield f"not named: {', '.join(unnamed)}"
