"""`kiln config` against Hydra itself, on one tree."""

import json
import shlex
from pathlib import Path

import hydra
import pytest
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness import kiln

TREE = {
    "main.yaml": """
defaults: [base, {model: small}, {optimizer: adam}, _self_]
lr: 1e-3
name: ${model.kind}-${seed}
model: {dropout: 0.1}
""",
    "self_first.yaml": "defaults: [_self_, base, {model: large}]\nseed: 5\nmodel: {width: 1}\n",
    "base.yaml": "seed: 1\ntags: [a, b]\nflags: {fast: true, note: null, code: '007'}\n",
    "model/small.yaml": "kind: small\nwidth: 8\ndropout: 0\nsizes: ['${model.width}', 2]\n",
    "model/large.yaml": "defaults: [small, _self_]\nkind: large\nwidth: 512\n",
    "optimizer/adam.yaml": "lr: ${lr}\nbetas: [0.9, 0.999]\n",
    "optimizer/sgd.yaml": "lr: ${lr}\nmomentum: 0.9\n",
    "logger/file.yaml": "path: logs/${name}.txt\n",
}
ACCEPTED = [
    "main",
    "self_first",
    "main model=large optimizer=sgd",
    "main lr=0.5 model.width=16 seed=-3",
    "main +logger=file name=run",
    "main ~optimizer ~flags.fast",
    "main +extra.depth=2 ++seed=7 ++other=null",
    "main tags=[x,1,2.5] flags={fast:false}",
    "main optimizer.betas.0=0.8 name=\"'1e-3'\" lr=3e-4",
    "main seed='${model.width}' flags.note=true",
]
REFUSED = [
    "main model=huge",
    "main unknown=1",
    "main +seed=2",
    "main ~nothing",
    "main ~flags.note",
    "main seed='${nowhere}'",
    "absent",
]


@pytest.fixture
def tree(tmp_path: Path) -> Path:
    for name, text in TREE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def by_hydra(tree: Path, case: str) -> str:
    name, *overrides = shlex.split(case)
    with hydra.initialize_config_dir(str(tree), version_base="1.3"):
        return json.dumps(OmegaConf.to_container(hydra.compose(name, overrides), resolve=True))


def by_kiln(tree: Path, case: str) -> str:
    name, *overrides = shlex.split(case)
    options = ["--config-dir", tree, "--config-name", name, "--resolve", "--format", "json"]
    return json.dumps(json.loads(kiln("config", *options, *overrides)))


@pytest.mark.parametrize("case", ACCEPTED)
def test_a_config_has_the_values_types_and_order_that_hydra_gives(case: str, tree: Path) -> None:
    assert by_kiln(tree, case) == by_hydra(tree, case)


@pytest.mark.parametrize("case", REFUSED)
def test_what_hydra_refuses_is_a_config_error(case: str, tree: Path) -> None:
    with pytest.raises((HydraException, OmegaConfBaseException)):
        by_hydra(tree, case)
    with pytest.raises(RuntimeError, match="exit 2"):
        by_kiln(tree, case)
