"""A restart changes nothing: each step's pipeline runs undisturbed, then with a restart at each of its points.

For entry N of a journal the points are "unstored" (its work is done, and the operator has all but the entry),
"stored" (the interpreter has not heard of it) and "delivered" (the steps that follow begin, and the operator hears
of none). "ending" is before and after the result is stored. One more run has its interpreter put to rest after
every entry.

By default a sample is tried. VARROA_SWEEP=all tries everything, and VARROA_SWEEP=lock,mail everything of those
steps. VARROA_SWEEP_SEED picks another sample."""
import difflib
import os
import pprint
import random
import re
import signal

import pytest

from harness.lab import VARROA
from harness.restart_cases import CASES, SHAPES
from harness.restart_sweep import BATCH, Sweep, Trial

CHOSEN = os.environ.get("VARROA_SWEEP")
SEED = int(os.environ.get("VARROA_SWEEP_SEED", 1))
SHARDS = 2 if CHOSEN else 1
SAMPLED_PIPELINES = 12
SAMPLED_RESTARTS = 2 * BATCH


def test_every_step_and_wrapper_has_a_case(lab):
    sections = lab.run(VARROA, "interpret", "--reference").stdout.split("\n### ")
    tables = [each for each in sections if each.partition("\n")[0] in ("Steps", "Build steps", "Wrappers")]
    assert len(tables) == 3
    assert set(re.findall(r"^\| `(\w+)", "".join(tables), re.M)) == set(CASES)
    assert [name for name, case in CASES.items() if name not in case.text] == []


def pipelines(chance):
    names = list(CASES) if CHOSEN in (None, "all") else CHOSEN.split(",")
    distinct = {id(CASES[name]): name for name in names}.values()
    every = [(name, shape) for name in distinct for shape in SHAPES if shape == "alone" or not CASES[name].whole]
    return every if CHOSEN else chance.sample(every, SAMPLED_PIPELINES)


def batches(trials):
    return [trials[start : start + BATCH] for start in range(0, len(trials), BATCH)]


def differences(trial, expected, seen):
    before, after = (pprint.pformat(each, width=160).splitlines() for each in (expected, seen))
    return "\n".join(difflib.unified_diff(before, after, "undisturbed", str(trial), lineterm="", n=1))


@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_restart_changes_nothing(lab, serve, shard):
    chance, sweep = random.Random(SEED), Sweep(lab, serve)
    expected, rests, restarts, faults = {}, [], [], []
    for batch in batches([Trial(*each) for each in pipelines(chance)[shard::SHARDS]]):
        outcomes, reached = sweep.run(batch), sweep.points.take_reached()
        for trial, outcome in zip(batch, outcomes):
            if outcome["result"] != trial.case.result:
                faults.append(f"{trial} is {outcome['result']} undisturbed: {outcome['reason']}")
            expected[trial.name, trial.shape] = outcome
            points = sorted(reached[trial.job])
            rests.append(Trial(trial.name, trial.shape, [each for each in points if each[0] == "rest"]))
            restarts += [Trial(trial.name, trial.shape, [each]) for each in points if each[0] != "rest"]
    assert not faults, "\n".join(faults)
    restarts = chance.sample(restarts, len(restarts) if CHOSEN else SAMPLED_RESTARTS)

    rounds = [(batch, None) for batch in batches(rests)]
    rounds += [(batch, (signal.SIGKILL, signal.SIGTERM)[index % 2]) for index, batch in enumerate(batches(restarts))]
    for batch, how in rounds:
        for trial, outcome in zip(batch, sweep.run(batch, how)):
            if outcome != expected[trial.name, trial.shape]:
                faults.append(differences(trial, expected[trial.name, trial.shape], outcome))
                print(faults[-1], flush=True)
        if len(faults) > 40:
            break
    assert len(faults) == 0, "the differences are in the output"
    missed = [trial for trial in restarts if not sweep.has_halted(trial)]
    # A run makes a checkpoint at its end only if some of its log is still unsent, which is a matter of timing.
    unexplained = [trial for trial in missed if trial.points != [("ending", 1)]]
    assert len(unexplained) <= len(restarts) // 100, "parallel branches seldom have fewer entries than they had"
    print(f"{len(expected)} pipelines, {len(restarts) - len(missed)} runs restarted, in {sweep.restarts} restarts")
