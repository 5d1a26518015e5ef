"""Has Hydra write the expectations of tests/core/config/hydra_found.json anew.

    python tests/peers/hydra_record.py [FILE]

FILE, from `hydra_fuzz.py --save`, has cases to add. Give each an id that says what it shows.
"""

import json
import sys
from pathlib import Path

from hydra_oracle import Case, by_hydra

CORPUS = Path(__file__).parents[1] / "core/config/hydra_found.json"


def corpus_cases() -> dict[str, Case]:
    corpus = json.loads(CORPUS.read_text())
    return {
        row["id"]: Case(
            corpus["trees"][row["tree"]],
            row["overrides"],
            row.get("env", {}),
            row.get("multirun", False),
            row["config_name"],
        )
        for row in corpus["cases"]
    }


def recorded(name: str, case: Case) -> dict:
    row = {"id": name, "tree": name, "config_name": case.config_name, "overrides": case.overrides}
    row |= {key: value for key in ("env", "multirun") if (value := getattr(case, key))}
    outcome = by_hydra(case)
    if outcome.kind == "ambiguous":
        sys.exit(f"{name}: Hydra has no single answer")
    if outcome.kind == "error":
        return row | {"error": {"mentions": []}}
    return row | {"expect": json.loads(outcome.text)}


def corpus_text(cases: dict[str, Case]) -> str:
    """With a line for each tree and each case."""
    names = sorted(cases)
    trees = ",\n".join(f" {json.dumps(name)}: {json.dumps(cases[name].files)}" for name in names)
    rows = ",\n".join(f" {json.dumps(recorded(name, cases[name]))}" for name in names)
    return f'{{"trees": {{\n{trees}\n}},\n"cases": [\n{rows}\n]}}\n'


def main() -> None:
    cases = corpus_cases()
    for path in sys.argv[1:]:
        for line in Path(path).read_text().splitlines():
            fields = json.loads(line)
            name = fields.pop("id")
            cases[name] = Case(**fields)
    CORPUS.write_text(corpus_text(cases))
    print(f"{len(cases)} cases recorded")


if __name__ == "__main__":
    main()
