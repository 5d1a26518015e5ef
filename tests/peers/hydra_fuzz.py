"""Compares `kiln config` with Hydra on random cases, and shrinks those on which they differ.

    python tests/peers/hydra_fuzz.py build/kiln --cases 2000 --seed 1

With `--save FILE`, the shrunken cases go to a file that hydra_record.py can add to the corpus.
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import hydra_values
from hydra_dice import Dice
from hydra_oracle import Case, Outcome, by_hydra, by_hydra_uncached, by_kiln
from hydra_trees import groups_case

# Each kind of case, and its share of a run.
KINDS = {
    "groups": (groups_case, 6),
    "group-sweep": (partial(groups_case, multirun=True), 1),
    "merge": (hydra_values.merge_case, 3),
    "interpolation": (hydra_values.interpolation_case, 4),
    "override": (hydra_values.override_case, 3),
    "hydra-block": (hydra_values.hydra_case, 1),
    "yaml": (hydra_values.yaml_case, 1),
    "sweep": (hydra_values.sweep_case, 2),
    "mutated-override": (hydra_values.mutated_override_case, 2),
    "mutated-interpolation": (hydra_values.mutated_interpolation_case, 2),
}

# Where Hydra fails and kiln may give the answer that was plainly meant: the reason, and a pattern
# in Hydra's error.
ALLOWED = {
    "PyYAML refuses valid YAML: a tab between values, a plain =, or [a?b]": (
        r"found character '\\t' that cannot start|tag:yaml.org,2002:value|but got '\?'"
    ),
    "Hydra reads its own copy of an override's text as an interpolation": (
        r"(?s)GrammarParseError.*full_key: hydra\.(overrides|job\.override_dirname)"
    ),
    "a bug keeps ~list.0 from deleting an item": r"TypeError: list indices must be integers",
    "a bug keeps a later value from replacing oc.dict.values": r"\w is not a ListConfig",
    "choice(null,1), choice(choice(1,2)) and sort(['b','a']) are refused for no reason": (
        r"args\[\d+\]: NoneType|nesting choices|evaluating 'sort.*(QuotedString|Invalid arguments)"
    ),
    "Hydra drops the quotes in choice('#'), then needs them": r"^in a job: OverrideParseException",
    "Hydra first composes a sweep without its swept overrides, which no job does": (
        r"^before the jobs: .*(Could not (override|delete|append|find|load)"
        r"|Error resolv|Assertion|looks like a config group)"
    ),
}
# The same where Hydra has a value and kiln refuses on purpose, with a pattern in kiln's error.
REFUSED = {
    "an integer needs more than 64 bits": r"does not fit in 64 bits|cannot cast [-\d]\S* to int",
    "a sweep has no jobs": r"has no values to sweep over",
    "an override has an empty key": r"\+=.* is not an override",
}

SAME, BOTH_FAIL, SKIPPED = "same value", "both fail", "skipped: Hydra has no single answer"
CACHE_BUG = "same value only if Hydra is kept from altering a config that it includes twice"
DIFFERENT = "DIFFERENT"


def verdict(hydra: Outcome, kiln: Outcome) -> str:
    if kiln.kind == "crash":
        return DIFFERENT
    if hydra.kind == "ambiguous":
        return SKIPPED
    if hydra.kind == kiln.kind == "error":
        return BOTH_FAIL
    if hydra.kind == "error":
        reasons = (why for why, pattern in ALLOWED.items() if re.search(pattern, hydra.text))
        return next((f"kiln accepts more: {why}" for why in reasons), DIFFERENT)
    if kiln.kind == "error":
        reasons = (why for why, pattern in REFUSED.items() if re.search(pattern, kiln.text))
        return next((f"kiln refuses: {why}" for why in reasons), DIFFERENT)
    return SAME if hydra == kiln else DIFFERENT


def without(items: list, index: int) -> list:
    return items[:index] + items[index + 1 :]


def smaller_cases(case: Case) -> Iterator[Case]:
    if case.env:
        yield replace(case, env={})
    for i in range(len(case.overrides)):
        yield replace(case, overrides=without(case.overrides, i))
    for name, text in case.files.items():
        yield replace(case, files={key: case.files[key] for key in case.files if key != name})
        lines = re.findall(r"(?m)^.*\n?", text)
        for i in range(len(lines) - 1):
            # A line goes together with those that are indented beneath it.
            indent, end = len(lines[i]) - len(lines[i].lstrip(" ")) + 1, i + 1
            while lines[end].startswith(" " * indent):
                end += 1
            yield replace(case, files=case.files | {name: "".join(lines[:i] + lines[end:])})


def shrunk(program: Path, case: Case) -> Case:
    kinds = by_hydra(case).kind, by_kiln(program, case).kind

    def still_differs(smaller: Case) -> bool:
        if (kiln := by_kiln(program, smaller)).kind != kinds[1]:
            return False
        hydra = by_hydra(smaller)
        return hydra.kind == kinds[0] and verdict(hydra, kiln) == DIFFERENT

    size = None
    while size != (size := len(repr(case))):
        index = 0
        while index < len(candidates := list(smaller_cases(case))):
            if still_differs(candidates[index]):
                case = candidates[index]
            else:
                index += 1
    return case


def report(program: Path, name: str, case: Case) -> str:
    lines = [f"{name}: {case.config_name} {'-m ' * case.multirun}{case.overrides}"]
    lines += [f"  {path}: {text!r}" for path, text in case.files.items()]
    for who, outcome in (("hydra", by_hydra(case)), ("kiln", by_kiln(program, case))):
        lines.append(f"  {who} {outcome.kind}: {' '.join(outcome.text.split())[:300]}")
    return "\n".join(lines)


def examine(program: Path, seed: int, kinds: list[str], number: int) -> tuple[str, str, Case]:
    """The verdict on one case, its name, and the case, which is shrunk if it shows a difference."""
    schedule = [kind for kind in kinds for _ in range(KINDS[kind][1])]
    kind = schedule[number % len(schedule)]
    case = KINDS[kind][0](Dice(f"{seed}/{number}"))
    result = verdict(by_hydra(case), kiln := by_kiln(program, case))
    if result == DIFFERENT and verdict(by_hydra_uncached(case), kiln) == SAME:
        result = CACHE_BUG
    return result, f"{kind}/{seed}-{number}", shrunk(program, case) if result == DIFFERENT else case


def run(
    program: Path, seed: int, count: int, kinds: list[str], save: Path | None = None
) -> Counter:
    """Prints each difference, and counts the verdicts."""
    counts = Counter()
    with multiprocessing.get_context("spawn").Pool(min(os.cpu_count() or 1, 8)) as pool:
        for result, name, case in pool.imap(partial(examine, program, seed, kinds), range(count)):
            counts[result] += 1
            if result != DIFFERENT:
                continue
            print(report(program, name, case), flush=True)
            if save:
                with save.open("a") as file:
                    print(json.dumps({"id": name} | asdict(case)), file=file)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kiln", type=Path)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--save", type=Path, metavar="FILE")
    options = parser.parse_args()
    counts = run(options.kiln, options.seed, options.cases, options.kinds, options.save)
    for result, count in counts.most_common():
        print(f"{count:6} {result}")
    return DIFFERENT in counts


if __name__ == "__main__":
    sys.exit(main())
