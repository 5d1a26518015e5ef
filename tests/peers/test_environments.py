"""The built-in environments against Gymnasium's, and the bridge against its autoreset modes."""

import contextlib
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from harness import Run, kiln, kiln_path, same_distribution, session_of, train_config

# Gymnasium's id, and how far the states are spread: past each limit.
CLASSICS = {
    "cartpole": ("CartPole-v1", [2.5, 3, 0.22, 3]),
    "pendulum": ("Pendulum-v1", [10, 8]),
    "acrobot": ("Acrobot-v1", [3.14, 3.14, 12.5, 28]),
    "mountain_car": ("MountainCar-v0", [0.9, 0.07]),
}


def step_in_kiln(folder, name, states, actions):
    tool = Path(kiln_path()).parent / "tests/step_environment"
    np.savez(folder / "in.npz", state=states, action=actions.astype(np.float32))
    subprocess.run([tool, name, folder / "in.npz", folder / "out.npz"], check=True)
    return dict(np.load(folder / "out.npz"))


@pytest.mark.parametrize("name", CLASSICS)
@pytest.mark.parametrize("count, steps", [(2000, 1), (10, 60)], ids=["anywhere", "from the start"])
def test_a_classic_environment_follows_gymnasium(tmp_path, name, count, steps):
    env, spread = gymnasium.make(CLASSICS[name][0]).unwrapped, np.array(CLASSICS[name][1])
    env.reset(seed=0)
    env.action_space.seed(0)
    starts = np.array([(env.reset(), env.state)[1] for _ in range(count)], np.float64)
    states = (
        np.random.default_rng(0).uniform(-spread, spread, starts.shape) if steps == 1 else starts
    )
    states[:, 0] -= 0.3 * (name == "mountain_car" and steps == 1)
    actions = np.array([[env.action_space.sample() for _ in states] for _ in range(steps)])
    got = step_in_kiln(tmp_path, name, states, actions)
    worst, endings = 0, 0
    for i, state in enumerate(states):
        env.reset()
        env.state = state.copy()
        for t in range(steps):
            seen, reward, terminated, _, _ = env.step(actions[t, i])
            assert got["effect"][t, i] == pytest.approx([reward, float(terminated)], abs=1e-5)
            endings += terminated
            if terminated:
                break
            worst = max(worst, np.abs(got["seen"][t, i] - seen).max())
    print(f"{name}: off by at most {worst:.1e}")
    assert worst < 1e-5
    assert endings or steps > 1 or name == "pendulum"
    for own, theirs in zip(got["start"].T, starts.T, strict=True):
        assert same_distribution(torch.tensor(own), torch.tensor(theirs))


@pytest.mark.parametrize("name", CLASSICS)
def test_a_classic_environment_has_gymnasiums_time_limit(tmp_path, name):
    limit = gymnasium.spec(CLASSICS[name][0]).max_episode_steps
    state, actions = np.zeros((1, len(CLASSICS[name][1]))), np.ones((limit, 1))
    if name == "cartpole":  # it takes a controller to last that long
        env = gymnasium.make("CartPole-v1").unwrapped
        env.reset()
        env.state = state[0]
        for t in range(limit):
            actions[t] = np.dot(env.state, [0.1, 0.5, 10, 2]) > 0
            env.step(int(actions[t, 0]))
    endings = step_in_kiln(tmp_path, name, state, actions)["effect"][:, 0, 1]
    assert endings.tolist() == [0] * (limit - 1) + [2]


@pytest.fixture
def beside_the_bridge(monkeypatch):
    monkeypatch.setenv("KILN_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def counting(**dataset):
    return {
        "task": {"ppo": {"n_steps": 17, "n_epochs": 1}},
        "dataset": {
            "gymnasium": {"id": "toys:Counter-v0", "num_envs": 3, "test_episodes": 6} | dataset
        },
        "batch_size": 51,
        "max_steps": 2,
        "threads": 1,
    }


def assert_true_turns(run):
    """Each turn's observation, reward, ending and successor are those that toys.Counter gave."""
    table, turns = run.tensors("rollout"), run.tensors("turns")
    clock = table["input/clock"].tolist()
    for row, following in enumerate(turns["next"].tolist()):
        episode, time = clock[row]
        is_last = time == (2 if episode % 2 else 4)
        assert time <= (2 if episode % 2 else 4)
        assert turns["ending"][row] == (is_last and (1 if episode % 2 else 2))
        assert (
            turns["reward"][row]
            == 100 * time + table["rollout/choice"][row] @ torch.tensor([1.0, 10]) + 9
        )
        assert (
            following == -1 if is_last and episode % 2 else clock[following] == [episode, time + 1]
        )
        assert bytes(table["input/note"][row].tolist()).rstrip(b"\0").decode() == f"é{time:.0f}"
        assert (table["input/camera/top"][row] == time).all()
    assert set(turns["ending"].tolist()) == {0, 1, 2}


@pytest.mark.usefixtures("beside_the_bridge")
@pytest.mark.parametrize(
    "dataset",
    [
        *(
            {"kwargs": {"vector_kwargs": {"autoreset_mode": mode.value}}}
            for mode in gymnasium.vector.AutoresetMode
        ),
        {"kwargs": {"vectorization_mode": "async", "vector_kwargs": {"shared_memory": False}}},
        {"id": "toys:batched_finals"},
        {"id": "toys:Counter", "max_episode_steps": 5},
    ],
    ids=str,
)
def test_the_bridge_gives_true_turns_however_the_environment_resets(tmp_path, dataset):
    run = train_config(tmp_path, counting(**dataset))
    assert_true_turns(run)
    assert run.summary["test"]["test/episode_length"] == pytest.approx(4)
    assert run.summary["test"]["test/success_rate"] == pytest.approx(0.5)


@pytest.mark.usefixtures("beside_the_bridge")
def test_a_policy_of_a_dict_exports_with_an_input_for_each_key(tmp_path):
    run = train_config(
        tmp_path,
        counting(test_episodes=0),
        "lr=0",
        "task.normalize_observations=true",
        "task.ortho_init=false",
    )
    table = run.tensors("rollout")
    inputs = {k.removeprefix("input/"): v for k, v in table.items() if k.startswith("input/")}
    logits = session_of(run)(inputs)
    first, second = table["rollout/choice"].long().split(1, 1)
    log_prob = logits[:, :2].log_softmax(1).gather(1, first) + logits[:, 2:].log_softmax(1).gather(
        1, second
    )
    torch.testing.assert_close(log_prob, table["rollout/log_prob"])
    inputs["parity"][2] = 7
    np.savez(tmp_path / "seen.npz", **{name: x.numpy() for name, x in inputs.items()})
    with pytest.raises(RuntimeError, match=r"parity\[2\] holds 7, outside"):
        kiln("predict", run.folder, tmp_path / "seen.npz")


@pytest.mark.usefixtures("beside_the_bridge")
@pytest.mark.parametrize(
    "fault, code, message",
    [
        ("die", 75, "the bridge to toys:Counter-v0 got signal 9"),
        ("raise", 3, "ZeroDivisionError"),
        ("nan", 3, "the environment's reward is nan"),
        ("stray", 3, "`parity` holds 9, outside the range from 5 to 6"),
    ],
)
def test_a_failing_environment_saves_the_run_and_a_resume_begins_new_episodes(
    tmp_path, fault, code, message
):
    with pytest.raises(RuntimeError, match=f"(?s)exit {code}:.*{message}") as caught:
        train_config(tmp_path, counting(kwargs={"fault": fault}), "max_steps=3")
    assert "saved at step 1" in str(caught.value)
    command = [kiln_path(), "train", f"--resume={tmp_path}/run", "dataset.kwargs.fault=null"]
    assert (
        "begin new episodes"
        in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    )
    assert_true_turns(Run(tmp_path / "run"))


@contextlib.contextmanager
def serving(folder, name):
    script = folder / "kiln_bridge.py"
    script.write_text(kiln("bridge"))
    assert 'default="tcp://127.0.0.1:' in script.read_text()
    command = [sys.executable, script, name, "--bind", "tcp://127.0.0.1:*"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bridge:
        try:
            yield bridge, bridge.stdout.readline().split()[-1]
        finally:
            bridge.kill()


@pytest.mark.usefixtures("beside_the_bridge")
def test_a_bridge_that_runs_already_serves_one_run_after_another_until_it_is_lost(tmp_path):
    with serving(tmp_path, "toys:Counter-v0") as (bridge, address):
        assert_true_turns(train_config(tmp_path, counting(address=address)))
        with pytest.raises(RuntimeError, match="serves toys:Counter-v0"):
            kiln("eval", tmp_path / "run", "dataset.id=CartPole-v1")
        longer = [kiln_path(), "train", f"--resume={tmp_path}/run", "max_steps=1000000"]
        with subprocess.Popen(longer, stderr=subprocess.PIPE, text=True) as trainer:
            next(line for line in trainer.stderr if line.startswith("epoch"))
            bridge.kill()
            assert f"the connection to the bridge at {address} is lost" in trainer.stderr.read()
        assert trainer.returncode == 75


@pytest.mark.usefixtures("beside_the_bridge")
def test_the_vla_acts_in_chunks_in_a_remote_simulator_of_tensors_and_instructions(tmp_path):
    run = Run(tmp_path / "run")
    with serving(tmp_path, "toys:Arms") as (_, address):
        options = ["dataset=remote_simulator", f"dataset.address={address}", "task.n_steps=4"]
        options += ["dataset.val_episodes=0", "dataset.test_episodes=3", "max_steps=1"]
        kiln(
            "train",
            "vla/vla_rl_ppo",
            *options,
            "load_checkpoint_path=null",
            f"run_dir={run.folder}",
        )
    table, turns = run.tensors("rollout"), run.tensors("turns")
    times = table["input/rgb"][:, 0, 0, 0]
    assert times[:4].tolist() == [0, 4] * 2 and times[turns["next"][:4]].tolist() == [4, 6] * 2
    assert turns["reward"][:4].tolist() == [4, 2] * 2
    assert bytes(table["input/instruction"][0].tolist()).startswith(b"put the carrot")
    assert run.summary["test"]["test/success_rate"] == 1
