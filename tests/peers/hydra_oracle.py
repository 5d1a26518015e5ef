"""What Hydra and kiln each make of one case."""

import contextlib
import copy
import io
import json
import logging
import os
import subprocess
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import hydra
from hydra._internal.config_repository import CachingConfigRepository
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, ListConfig, OmegaConf, open_dict
from omegaconf.errors import (
    InterpolationToMissingValueError,
    MissingMandatoryValue,
    UnsupportedValueType,
)


@dataclass(frozen=True)
class Case:
    """The files lie in the working folder, which is also the config folder."""

    files: dict[str, str]
    overrides: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    multirun: bool = False
    config_name: str = "main"


@dataclass(frozen=True)
class Outcome:
    """With "value", `text` is JSON, in which key order and types show; else it is a message."""

    kind: str  # "value", "error", "crash" (kiln) or "ambiguous" (Hydra)
    text: str


class AmbiguousError(Exception):
    """Hydra has no single answer."""


@contextlib.contextmanager
def laid_out(case: Case) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in case.files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())
        yield


def read(config: object) -> object:
    """What a running app reads, with "???" for each value that is missing or needs one that is."""
    if not isinstance(config, dict | list | DictConfig | ListConfig):
        return config

    def child(key: object) -> object:
        try:
            return read(config[key])
        except (MissingMandatoryValue, InterpolationToMissingValueError):
            return "???"

    if isinstance(config, list | ListConfig):
        return [child(index) for index in range(len(config))]
    return {key: child(key) for key in config.keys()}  # noqa: SIM118


def resolved(config: DictConfig) -> object:
    """The same, if `--resolve` agrees. That works in place, so the order of keys can sway it."""
    answer = json.dumps(read(config))
    try:
        shown = copy.deepcopy(config)
        OmegaConf.resolve(shown)
        agrees = json.dumps(OmegaConf.to_container(shown)) == answer
    except UnsupportedValueType:  # it cannot store a list or dict that a resolver returns
        agrees = True
    except Exception:
        agrees = False
    if not agrees:
        raise AmbiguousError
    return json.loads(answer, object_pairs_hook=distinct_keys)


def distinct_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON cannot tell the key 1 from "1"."""
    if len(dict(pairs)) != len(pairs):
        raise AmbiguousError
    return dict(pairs)


def compose(case: Case) -> object:
    name, overrides = case.config_name, list(case.overrides)
    with hydra.initialize_config_dir(str(Path.cwd()), job_name="kiln", version_base="1.3"):
        if case.multirun:
            app = GlobalHydra.instance().hydra
            batches = app.multirun(name, resolved, overrides, with_log_configuration=False)
            return [job.return_value for batch in batches for job in batch]
        config = hydra.compose(name, overrides, return_hydra_config=True)
        HydraConfig.instance().set_config(config)
        config = copy.deepcopy(config)
        OmegaConf.set_readonly(config.hydra, None)
        with open_dict(config):
            del config["hydra"]
        return resolved(config)


def describe(error: BaseException | None) -> str:
    if error is None:
        return ""
    return f"{type(error).__name__}: {error} {describe(error.__cause__)}".strip()


def stage(error: Exception) -> str:
    """How far a sweep had come."""
    functions = {frame.name for frame in traceback.extract_tb(error.__traceback__)}
    if "load_sweep_config" in functions:
        return "in a job: "
    return "before the jobs: " if {"multirun", "compose_config"} <= functions else ""


def by_hydra(case: Case) -> Outcome:
    HydraConfig.instance().cfg = None
    logging.disable()
    try:
        with (
            laid_out(case),
            mock.patch.dict(os.environ, case.env, clear=True),
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            return Outcome("value", json.dumps(compose(case)))
    except AmbiguousError:
        return Outcome("ambiguous", "")
    except Exception as error:
        return Outcome("error", f"{stage(error)}{describe(error)}")
    finally:
        logging.disable(logging.NOTSET)


def by_hydra_uncached(case: Case) -> Outcome:
    """Hydra merges into its cache of configs, which shows if one of them is included again."""
    load = CachingConfigRepository.load_config

    def load_copy(repository: CachingConfigRepository, config_path: str) -> object:
        return copy.deepcopy(load(repository, config_path))

    with mock.patch.object(CachingConfigRepository, "load_config", load_copy):
        return by_hydra(case)


def by_kiln(program: Path, case: Case) -> Outcome:
    command = [program.resolve(), "config", "--config-dir", ".", "--config-name", case.config_name]
    command += ["--resolve", "--format", "json", *["--multirun"] * case.multirun]
    with laid_out(case):
        done = subprocess.run(
            [*command, "--", *case.overrides],
            env=case.env,
            capture_output=True,
            check=False,
            timeout=10,
        )
    if done.returncode:
        kind = "error" if done.returncode == 2 and done.stderr else "crash"
        return Outcome(kind, done.stderr.decode(errors="replace"))
    if case.multirun:
        return Outcome("value", json.dumps([json.loads(job) for job in done.stdout.splitlines()]))
    return Outcome("value", json.dumps(json.loads(done.stdout)))
