"""`kiln help --schema` in a real validator, with kiln itself as the judge of each config."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import jsonschema
import numpy as np
import pytest
import yaml

from harness import kiln, kiln_path

ROOT = Path(__file__).parents[2]
ACCEPTED = [
    "",
    "optimizer: sgd",
    "optimizer: {sgd: }",
    "optimizer: {sgd: {momentum: 0.9, lr: auto}}",
    "optimizer: {_target_: torch.optim.SGD, lr: null}",
    "optimizer: {torch.optim.SGD: {momentum: 9e-1}}",
    "optimizer: {betas: [0.8, 0.9], eps: 1e-6}",
    "{optimizer: null, loss: null, task: null, scheduler: {}, profiler: null, freeze: null}",
    "model: {_target_: torch.nn.BatchNorm2d, momentum: null}",
    "model: {sequential: {layers: [relu, {linear: }, {_target_: dropout, p: 0.1}]}}",
    "model: {sequential: {layers: {a: relu, b: null, linear: {bias: no}, tanh: {gelu: {}}}}}",
    "model: {sequential: {layers: {0: relu, dropout: {_target_: linear, out_features: 2}}}}",
    "model: {residual: {layers: relu, shortcut: {_target_: linear}}}",
    "model: {conv2d: {out_channels: 1e1, kernel_size: [3, 5], padding: same}}",
    "loss: {container: {components: {a: {loss: mse}, b: {loss: {huber: {delta: 2}}}, c: null}}}",
    "{metrics: accuracy, callbacks: [checkpoint, {early_stopping: {patience: 1}}]}",
    "callbacks: {checkpoint: null, stop: {early_stopping: {mode: auto}}, early_stopping: {}}",
    "{callbacks: null, metrics: [], freeze: [0, head], experiment_name: 7, recompute: auto}",
    "{max_steps: 1_000, seed: 0x10, lr: 1e-3, shuffle: off, max_wall_time_sec: 1:30}",
    "optimizer_groups: {head: {params: fc, lr_scale: 10}, gone: null}",
    "dataset: {arrays: {train: {input: x.npy, target: y.npy}, mean: 0.5, std: [1, 2]}}",
    "{dataset: '???', batch_size: '???', model: {_target_: '???'}, loss: {mse: '???'}}",
    "{name: sgd, optimizer: '${name}', n: 3, batch_size: '${eval:\"${n} * 2\"}'}",
    "{name: sgd, optimizer: {_target_: '${name}', momentum: 0.5}}",
    "{given: {momentum: 0.5}, optimizer: {sgd: '${given}'}}",
    "{b: 0.5, optimizer: {adam: {betas: ['${b}', 0.9]}}}",
    "{act: relu, model: {sequential: {layers: ['${act}']}}}",
    "{learning_rate: 0.1, num_epoch: 2, lr: '${learning_rate}', num_epochs: '${num_epoch}'}",
    "optimizer: {adam: {beta: 0.5, betas: ['${..beta}', 0.9]}}",
    "{dataset: {_target_: mnist, kinds: 3}, model: {linear: {out_features: '${dataset.kinds}'}}}",
    "{wide: &w {out_features: 9}, model: {sequential: {layers: [linear: *w, linear: {<<: *w}]}}}",
    "{defaults: [/optimizer: sgd, _self_], optimizer: {momentum: 0.9}}",
    "{defaults: [/model: mlp, _self_], model: {layers: [relu]}}",
    "{defaults: [/model: resnet18, _self_], model: {_target_: resnet, num_classes: 3}}",
    "{defaults: [/dataset: arrays, _self_], dataset: {train: {input: x.npy}}}",
    "{defaults: [/callback: early_stopping, _self_], callbacks: {early_stopping: {patience: 9}}}",
    "hydra: {run: {dir: 'out/${now:%H}'}, sweeper: {params: {lr: '1,2'}}}",
]
REFUSED = [
    "[lr]",
    "defaults: sgd",
    "lr: fast",
    "lr: '0.1'",
    "lr: -1",
    "ema_decay: 1",
    "batch_size: 1.5",
    "batch_size: auto",
    "batch_size: null",
    "shuffle: 1",
    "results_dir: [a]",
    "profiler: true",
    "profiler: {tables: [layer]}",
    "sweep: {mode: gird}",
    "num_epoch: 3",
    "batch_szie: 3",
    "optimiser: sgd",
    "optimizer: sdg",
    "optimizer: [sgd]",
    "optimizer: relu",
    "optimizer: {sdg: {momentum: 0.9}}",
    "optimizer: {_target_: torch.optim.Lion}",
    "optimizer: {sgd: 0.9}",
    "optimizer: {sgd: , momentum: 0.9}",
    "optimizer: {sgd: {momentun: 0.9}}",
    "optimizer: {_target_: sgd, weight_decai: 0.9}",
    "optimizer: {_target_: torch.optim.SGD, momentum: -1}",
    "optimizer: {weight_decai: 0.9}",
    "optimizer: {eps: tiny}",
    "optimizer: {adam: {betas: 0.9}}",
    "optimizer: {adam: {betas: [0.9, 1]}}",
    "optimizer_groups: [head]",
    "optimizer_groups: {head: {params: fc, lr_scal: 2}}",
    "model: {linear: {in_features: 3}}",
    "model: {conv2d: {out_channels: null, kernel_size: 3}}",
    "model: {conv2d: {out_channels: 1, kernel_size: [3, 3, 3]}}",
    "model: {conv2d: {out_channels: 1, kernel_size: 3, padding: full}}",
    "model: {sequential: {layers: [rellu]}}",
    "model: {sequential: {layers: [null]}}",
    "model: {sequential: {layers: [{out_features: 3}]}}",
    "model: {sequential: {layers: [{linear: , out_features: 3}]}}",
    "model: {sequential: {layers: {a: {repeat: {times: 2, layers: [{dropout: {p: 2}}]}}}}}",
    "loss: {container: {components: {a: {loss: mes}}}}",
    "metrics: [acuracy]",
    "callbacks: {checkpoint: {keep: 1}}",
    "callbacks: {checkpoint: {every_step: 1}}",
    "callbacks: {checkpoint: false}",
]
PROBES = [None, True, -1, 0, 0.5, 1, 2, 10**13, "auto", "words", [], [1, 1], ["a"], {"a": 1}]


class CoreLoader(yaml.SafeLoader):
    """Reads plain scalars as YAML 1.2 does, and so as yaml-language-server does."""

    yaml_implicit_resolvers: dict = {}  # noqa: RUF012


for tag, pattern in {
    "null": "~|null|",
    "bool": "true|false",
    "int": "[-+]?[0-9]+|0x[0-9a-f]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    CoreLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


@pytest.fixture(scope="module")
def validator() -> jsonschema.Draft7Validator:
    return jsonschema.Draft7Validator(json.loads(kiln("help", "--schema")))


def readings(text: str) -> list[Any]:
    """The document in both versions of YAML, with its keys as text."""
    distinct = {
        json.dumps(yaml.load(text, loader), default=str) for loader in (yaml.SafeLoader, CoreLoader)
    }
    return [json.loads(document) for document in distinct]


def kiln_accepts(text: str, folder: Path) -> bool:
    (folder / "case.yaml").write_text(text)
    done = subprocess.run([kiln_path(), "config", "case.yaml"], cwd=folder, capture_output=True)
    assert done.returncode in (0, 2)
    return done.returncode == 0


def test_the_schema_is_valid_draft_7(validator):
    jsonschema.Draft7Validator.check_schema(validator.schema)


@pytest.mark.parametrize("text", ACCEPTED)
def test_the_schema_accepts_what_kiln_does(validator, tmp_path, text):
    assert kiln_accepts(text, tmp_path)
    for document in readings(text):
        validator.validate(document)


@pytest.mark.parametrize("text", REFUSED)
def test_the_schema_refuses_what_kiln_does(validator, tmp_path, text):
    assert not kiln_accepts(text, tmp_path)
    assert not any(map(validator.is_valid, readings(text)))


def test_the_schema_and_kiln_agree_on_each_value_of_each_setting(validator, tmp_path):
    # These have rules that no field table states.
    checked_in_code = {"device", "dtype", "memory_limit", "plugins"}
    settings = validator.schema["properties"].keys() - {"defaults", "hydra"}
    for name in settings:
        for probe in PROBES:
            valid = validator.is_valid({name: probe})
            if valid and (name in checked_in_code or isinstance(probe, dict)):
                continue  # a key of a mapping may be a helper
            if valid and probe == 10**13:
                continue  # the size of the C type is no part of the table
            assert kiln_accepts(json.dumps({name: probe}), tmp_path) == valid, (name, probe)


def test_the_schema_accepts_each_default_of_each_component(validator):
    for name, definition in validator.schema["definitions"].items():
        if "." in name:
            fields = definition["properties"]
            defaults = {
                key: field["default"] for key, field in fields.items() if "default" in field
            }
            validator.evolve(schema=definition).validate(defaults)


def test_the_schema_accepts_the_experiments_and_workloads(validator):
    folders = (ROOT / "experiments", ROOT / "tests/peers/workloads")
    paths = [path for folder in folders for path in folder.rglob("*.yaml")]
    assert len(paths) > 10
    for path in [ROOT / "configs/default.yaml", *paths]:
        for document in readings(path.read_text()):
            validator.validate(document)


def test_the_schema_accepts_a_saved_config(validator, tmp_path):
    data = tmp_path / "data.npz"
    np.savez(data, input=np.zeros((8, 1, 8, 8), np.float32), target=np.arange(8) % 2)
    overrides = ["dataset=arrays", f"dataset.train={data}", "max_steps=2", "optimizer.eps=1e-9"]
    kiln("train", "classification/fashion_cnn", *overrides, f"run_dir={tmp_path / 'run'}")
    for document in readings((tmp_path / "run/config.yaml").read_text()):
        validator.validate(document)
