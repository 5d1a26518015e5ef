"""`kiln config` against Hydra itself, on a few random cases. hydra_fuzz.py runs more."""

from pathlib import Path

import hydra_fuzz
from harness import kiln_path


def test_random_configs_have_the_values_that_hydra_gives_or_fail_as_it_does() -> None:
    counts = hydra_fuzz.run(Path(kiln_path()), seed=1, count=25, kinds=list(hydra_fuzz.KINDS))
    assert not counts[hydra_fuzz.DIFFERENT]
    assert counts[hydra_fuzz.SAME] > counts[hydra_fuzz.BOTH_FAIL] > 0
