"""PPO, DPPO and GRPO against PyTorch and Stable-Baselines3, on the rollouts that checkpoints hold.

Each test trains a few steps on one rollout, so that ratios leave the clipped range, and then one
more of plain SGD, which shows the gradient.
"""

import json
import math

import gymnasium
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from stable_baselines3.common.buffers import RolloutBuffer
from torch.distributions import Categorical, Normal

from harness import kiln, relative_error, same_distribution, session_of, train_config

STEPS, ENVS, GAMMA, LAMBDA, CLIP = 30, 4, 0.9, 0.8, 0.035
COUNT = STEPS * ENVS


def ppo(dataset, model=None, **fields):
    fields |= {"n_steps": STEPS, "gamma": GAMMA, "gae_lambda": LAMBDA, "clip_range": CLIP}
    name, own = dataset
    return {
        "task": {"ppo": fields},
        "dataset": {name: {"num_envs": ENVS, "test_episodes": 0} | own},
        "model": model,
        "batch_size": COUNT,
    }


def exact(tensors):
    return {
        k: v.double().requires_grad_() if v.is_floating_point() else v for k, v in tensors.items()
    }


class LastStep:
    """A run's weights at the start and before its last step, and that step's gradients."""

    def __init__(self, folder, config, lr, entries=("model", "critic")):
        settings = {"optimizer": "sgd", "lr": 0.0, "max_steps": 1, "log_interval": 1, "threads": 1}
        self.run = run = train_config(folder, config | settings)
        self.first = {entry: exact(run.tensors(entry)) for entry in entries}
        kiln("train", f"--resume={run.folder}", "max_steps=5", f"lr={lr}")
        self.weights = {entry: exact(run.tensors(entry)) for entry in entries}
        kiln("train", f"--resume={run.folder}", "max_steps=6", "lr=100")
        self.after = {entry: run.tensors(entry) for entry in entries}
        self.table = {k: v.detach() for k, v in exact(run.tensors("rollout")).items()}

    def assert_matches(self, loss, **logged):
        loss.backward()
        for key, value in {"loss": loss, **logged}.items():
            got = self.run.logged("train/" + key.replace("loss_", "loss/"))[-1]
            assert got == pytest.approx(value.item(), rel=1e-4, abs=1e-6), key
        for entry, weights in self.weights.items():
            largest = max(float(w.grad.abs().max()) for w in weights.values() if w.grad is not None)
            for name, weight in weights.items():
                got = (weight.detach() - self.after[entry][name]) / 100
                want = torch.zeros_like(got) if weight.grad is None else weight.grad
                assert (got - want).abs().max() < 1e-4 * want.abs().max() + 1e-6 * largest, name


def linear(weights, name, x):
    return F.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))


def features(weights, x):
    return linear(weights, "2", linear(weights, "0", x).tanh()).tanh()


def surrogate(log_ratio, advantage, low, high):
    ratio = log_ratio.exp()
    return {
        "loss_policy": -torch.min(
            ratio * advantage, ratio.clamp(1 - low, 1 + high) * advantage
        ).mean(),
        "approx_kl": (ratio - 1 - log_ratio).mean(),
        "clip_fraction": ((ratio < 1 - low) | (ratio > 1 + high)).double().mean(),
    }


def standardized(x):
    return (x - x.mean()) / (x.std() + 1e-8)


def advantages_by_stable_baselines(turns, values):
    """Its collector adds the last observation's discounted value to a truncated turn's reward."""
    space = gymnasium.spaces.Discrete(1)
    buffer = RolloutBuffer(STEPS, space, space, "cpu", LAMBDA, GAMMA, ENVS)
    following = values[turns["next"]]
    rewards = turns["reward"] + GAMMA * following * (turns["ending"] == 2)
    ended = (turns["ending"] > 0).view(ENVS, STEPS).T.numpy()
    buffer.rewards[:] = rewards.view(ENVS, STEPS).T.numpy()
    buffer.values[:] = values[:COUNT].view(ENVS, STEPS).T.numpy()
    buffer.episode_starts[1:] = ended[:-1]
    buffer.compute_returns_and_advantage(following.view(ENVS, STEPS)[:, -1], ended[-1])
    return (torch.tensor(x.T.flatten()).double() for x in (buffer.advantages, buffer.returns))


@pytest.mark.parametrize(
    "name, fields, lr",
    [
        ("cartpole", {"normalize_observations": True}, 0.03),
        (
            "cartpole",
            {
                "shared_critic": True,
                "normalize_advantage": False,
                "clip_range_vf": 0.6,
                "ortho_init": False,
            },
            0.02,
        ),
        (
            "pendulum",
            {"normalize_observations": True, "normalize_rewards": True, "log_std_init": -0.5},
            0.05,
        ),
    ],
)
def test_ppo_has_the_advantages_losses_and_gradients_of_pytorch(tmp_path, name, fields, lr):
    step = LastStep(
        tmp_path, ppo((name, {"max_episode_steps": 14}), ent_coef=0.02, vf_coef=0.7, **fields), lr
    )
    table, turns = step.table, step.run.tensors("turns")
    x = table["input"]
    assert set(turns["ending"].tolist()) == ({0, 1, 2} if name == "cartpole" else {0, 2})
    if "normalize_observations" in fields:
        x = (x - x[:COUNT].mean(0)) / (x[:COUNT].var(0, correction=0) + 1e-8).sqrt()

    def assess(model, critic):
        hidden = features(model, x)
        shared = "shared_critic" in fields
        value = (
            linear(critic, "value", hidden) if shared else linear(critic, "4", features(critic, x))
        )
        output, choice = linear(model, "4", hidden)[:COUNT], table["rollout/choice"][:COUNT, 0]
        policy = (
            Categorical(logits=output)
            if name == "cartpole"
            else Normal(output[:, 0], model["log_std"].exp())
        )
        return policy.log_prob(choice), policy.entropy().mean(), value[:, 0]

    with torch.no_grad():
        old_log_prob, _, old_value = assess(**step.first)
    advantage, returns = advantages_by_stable_baselines(turns, old_value)
    assert relative_error(table["rollout/advantage"][:COUNT], advantage) < 1e-5
    assert relative_error(table["rollout/return"][:COUNT], returns) < 1e-5

    log_prob, entropy, value = assess(**step.weights)
    value, old_value = value[:COUNT], old_value[:COUNT]
    if "clip_range_vf" in fields:
        assert 0 < ((value - old_value).abs() > 0.6).sum() < COUNT
        value = old_value + (value - old_value).clamp(-0.6, 0.6)
    scaled = advantage if "normalize_advantage" in fields else standardized(advantage)
    terms = surrogate(log_prob - old_log_prob, scaled, CLIP, CLIP)
    assert 0 < terms["clip_fraction"] < 1
    error = F.mse_loss(value, returns)
    step.assert_matches(
        terms["loss_policy"] + 0.7 * error - 0.02 * entropy,
        loss_value=error,
        loss_entropy=entropy,
        explained_variance=1 - advantage.var() / returns.var(),
        **terms,
    )


def test_a_truncated_turn_is_followed_by_its_true_last_observation_and_rewards_are_scaled(tmp_path):
    config = ppo(("pendulum", {"max_episode_steps": 7}), normalize_rewards=True)
    run = train_config(tmp_path, config, "max_steps=1")
    table, turns = run.tensors("rollout"), run.tensors("turns")
    env, rewards, discounted, total = gymnasium.make("Pendulum-v1").unwrapped, [], [], 0
    for row in range(COUNT):
        cos, sin, speed = table["input"][row].tolist()
        env.state = np.array([math.atan2(sin, cos), speed])
        seen, reward, *_ = env.step(2 * table["rollout/choice"][row].numpy())
        np.testing.assert_allclose(table["input"][turns["next"][row]], seen, atol=1e-5)
        total = reward + GAMMA * total * (row % STEPS % 7 > 0)
        rewards.append(reward)
        discounted.append(total)
    np.testing.assert_allclose(turns["reward"], rewards / np.std(discounted), rtol=1e-5)


@pytest.mark.parametrize("name", ["acrobot", "pendulum"])
def test_the_export_takes_raw_observations_and_gives_the_policy_that_was_drawn_from(tmp_path, name):
    config = ppo((name, {"num_envs": 400}), normalize_observations=True, ortho_init=False)
    run = train_config(
        tmp_path, config, "lr=0", "max_steps=2", "task.n_epochs=1", "batch_size=12000"
    )
    table, model = run.tensors("rollout"), run.tensors()
    mean, variance = (model[f"observation.input.running_{x}"] for x in ("mean", "var"))
    x, choice = table["input"][:12000], table["rollout/choice"][:12000, 0]
    output = linear(
        model, "4", features(model, ((x - mean) / (variance + 1e-8).sqrt()).clamp(-10, 10))
    )
    want, exported = output if name == "acrobot" else 2 * output.clamp(-1, 1), run.export()
    for count in (1, 3, 17):
        assert relative_error(exported(x[:count]), want[:count]) < 1e-4
    policy = Categorical(logits=output) if name == "acrobot" else Normal(output[:, 0], 1)
    assert same_distribution(choice, policy.sample().float())
    best = output.argmax(1).float() if name == "acrobot" else want
    assert relative_error(run.predict(x[:50]), best[:50]) < 1e-4


def test_orthogonal_weights_have_the_gains_of_stable_baselines(tmp_path):
    run = train_config(tmp_path, ppo(("acrobot", {})), "lr=0", "max_steps=1")
    for entry, last in (("model", 0.01), ("critic", 1)):
        for name, gain in (("0", 2**0.5), ("2", 2**0.5), ("4", last)):
            values = torch.linalg.svdvals(run.tensors(entry)[f"{name}.weight"])
            torch.testing.assert_close(values, torch.full_like(values, gain))
            assert not run.tensors(entry)[f"{name}.bias"].any()


LEVELS, LEAST_STD = 4, 0.3
DIFFUSION = {"horizon": 3, "action_steps": 2, "denoising_steps": LEVELS, "width": 16, "depth": 1}


def encode(weights, x):
    return linear(weights, "condition.2", F.silu(linear(weights, "condition.0", x)))


def value_of(critic, x):
    hidden = F.silu(linear(critic, "hidden", F.silu(encode(critic, x))))
    return linear(critic, "value", hidden)[:, 0]


def posterior(weights, x, noisy, step):
    """DDPM's q(x[t-1] | x[t], x0), for the x0 that the head guesses."""
    curve = (
        torch.cos((torch.arange(LEVELS + 1).double() / LEVELS + 0.008) / 1.008 * math.pi / 2) ** 2
    )
    betas = (1 - curve[1:] / curve[:-1]).clamp(max=0.999)
    kept = F.pad((1 - betas).cumprod(0), (1, 0), value=1)
    beta, now, before = betas[-1 - step], kept[-1 - step], kept[-2 - step]
    h = linear(weights, "head.input", noisy) + weights["head.levels"][step] + encode(weights, x)
    clean = linear(weights, "head.output", F.silu(h + linear(weights, "head.layers.0", F.silu(h))))
    mean = (before.sqrt() * beta * clean + (1 - beta).sqrt() * (1 - before) * noisy) / (1 - now)
    return Normal(mean, (beta * (1 - before) / (1 - now)).sqrt().clamp(min=LEAST_STD))


def test_dppo_treats_each_denoising_step_as_an_action(tmp_path):
    fields = {
        "min_denoising_std": LEAST_STD,
        "gamma_denoising": 0.8,
        "normalize_rewards": True,
        "ortho_init": False,
    }
    step = LastStep(
        tmp_path,
        ppo(("pendulum", {"max_episode_steps": 9}), {"diffusion_policy": DIFFUSION}, **fields),
        0.05,
    )
    x, chain, advantage, returns = (
        step.table[k][:COUNT]
        for k in ("input", "rollout/choice", "rollout/advantage", "rollout/return")
    )
    assert step.run.tensors("turns")["ending"][:10].tolist() == [0, 0, 0, 0, 2] * 2

    def steps_of(weights):
        return [(posterior(weights, x, chain[:, i], i), chain[:, i + 1]) for i in range(LEVELS)]

    def log_prob(weights):
        return torch.stack([q.log_prob(drawn).sum(1) for q, drawn in steps_of(weights)], 1)

    noise = torch.cat(
        [chain[:, 0], *((drawn - q.mean) / q.stddev for q, drawn in steps_of(step.first["model"]))]
    )
    assert same_distribution(noise, torch.randn_like(noise))
    credit = standardized(advantage)[:, None] * 0.8 ** torch.arange(LEVELS - 1, -1, -1)
    terms = surrogate(
        log_prob(step.weights["model"]) - log_prob(step.first["model"]).detach(), credit, CLIP, CLIP
    )
    assert 0 < terms["clip_fraction"] < 1
    error = F.mse_loss(value_of(step.weights["critic"], x), returns)
    step.assert_matches(terms["loss_policy"] + 0.5 * error, **terms)


@pytest.mark.parametrize(
    "chunk, limit",
    [(1, 7), (2, 8), (3, 10), (3, 2)],
    ids=["single actions", "a chunk ends at it", "a chunk crosses it", "the first crosses it"],
)
def test_dppo_bootstraps_from_where_the_time_limit_stops_its_chunk(tmp_path, chunk, limit):
    model = {"diffusion_policy": DIFFUSION | {"action_steps": chunk}}
    config = ppo(("pendulum", {"max_episode_steps": limit}), model, ortho_init=False)
    run = train_config(tmp_path, config, "lr=0", "max_steps=1", "threads=1")
    table, env = run.tensors("rollout"), gymnasium.make("Pendulum-v1").unwrapped
    rewards, last_seen, endings = np.zeros(COUNT), [], []
    for row in range(COUNT):
        cos, sin, speed = table["input"][row].tolist()
        env.state = np.array([math.atan2(sin, cos), speed])
        left = limit - row % STEPS % math.ceil(limit / chunk) * chunk
        for action in table["rollout/choice"][row, -1, : min(chunk, left), None]:
            seen, reward, *_ = env.step(2 * action.numpy())
            rewards[row] += reward
        last_seen.append(seen)
        endings.append(2 * (left <= chunk))
    # These turns are Gymnasium's, with nothing of kiln's own record of them.
    turns = {"reward": rewards, "ending": endings, "next": range(COUNT, 2 * COUNT)}
    x = torch.cat([table["input"][:COUNT], torch.tensor(np.array(last_seen))])
    advantage, returns = advantages_by_stable_baselines(
        {name: torch.tensor(values) for name, values in turns.items()},
        value_of(run.tensors("critic"), x),
    )
    for name, want in (("advantage", advantage), ("return", returns)):
        np.testing.assert_allclose(table[f"rollout/{name}"][:COUNT], want, rtol=1e-5, atol=1e-5)


def test_an_exported_diffusion_policy_takes_all_its_steps_without_noise(tmp_path):
    run = train_config(
        tmp_path,
        ppo(("pendulum", {}), {"diffusion_policy": DIFFUSION}, ortho_init=False),
        "max_steps=1",
    )
    weights, exported = exact(run.tensors()), run.export()
    for count in (1, 3, 17):
        x, actions = torch.randn(count, 3), torch.zeros(count, 3).double()
        for i in range(LEVELS):
            actions = posterior(weights, x.double(), actions, i).mean
        assert relative_error(exported(x), 2 * actions[:, :2, None].clamp(-1, 1)) < 1e-4


def test_an_exported_vla_takes_pixels_and_bytes_and_acts_as_predict_does(tmp_path):
    run = train_config(
        tmp_path, ppo(("push_blocks", {}), ortho_init=False), "model=vla", "max_steps=1"
    )
    table = run.tensors("rollout")
    inputs = {name: table[f"input/{name}"][:17] for name in ("image", "instruction")}
    np.savez(tmp_path / "seen.npz", **{name: x.numpy() for name, x in inputs.items()})
    kiln("predict", run.checkpoint, tmp_path / "seen.npz", "-o", tmp_path / "pred.npy")
    want, session = torch.from_numpy(np.load(tmp_path / "pred.npy")), session_of(run)
    assert want.shape == (17, 4, 2)
    for count in (1, 3, 17):
        assert (
            relative_error(session({name: x[:count] for name, x in inputs.items()}), want[:count])
            < 1e-4
        )


@pytest.mark.parametrize("scales", [True, False])
def test_grpo_has_the_advantages_losses_and_gradients_of_pytorch(tmp_path, scales):
    problems = tmp_path / "problems.jsonl"
    problems.write_text(
        "".join(json.dumps({"prompt": "abc"[i % 3] * (1 + i)}) + "\n" for i in range(5))
    )
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "vocab_size": 7,
        "initializer_range": 0.2,
    }
    rewards = {"regex": {"pattern": "^a", "weight": 2}, "length": {"target": 1, "weight": 0.5}}
    fields = {
        "num_generations": 8,
        "n_epochs": 9,
        "clip_range": CLIP,
        "clip_range_high": 0.1,
        "beta": 0.3,
    }
    config = {
        "task": {"grpo": fields | {"rewards": rewards, "scale_rewards": scales}},
        "dataset": {"chat": {"path": str(problems), "max_length": 9}},
        "tokenizer": {"characters": {"special_tokens": ["<|endoftext|>"]}},
        "chat_format": {"custom": {"user": "{content}", "assistant": "{content}{eos}"}},
        "generation": {"max_new_tokens": 4, "temperature": 0.7},
        "model": {"llama": sizes},
        "batch_size": 40,
        "micro_batch_size": 16,
    }
    step = LastStep(tmp_path, config, 0.02, ["model"])
    tokens, targets, mask = (
        step.table["input"].long(),
        step.table["target"].long(),
        step.table["rollout/mask"] > 0,
    )
    answers, end = [row[kept].tolist() for row, kept in zip(targets, mask, strict=True)], 3
    assert {answer[-1] == end for answer in answers} == {True, False}
    assert all(
        end not in answer[:-1] and (answer[-1] == end or len(answer) == 4) for answer in answers
    )
    assert (tokens[:, 1:][mask[:, :-1]] == targets[:, :-1][mask[:, :-1]]).all()
    reward = (
        torch.tensor([2.0 * (a[0] == 0) - 0.5 * abs(len(a) - a.count(end) - 1) for a in answers])
        .double()
        .view(5, 8)
    )
    advantage = (reward - reward.mean(1, True)) / (
        reward.std(1, keepdim=True) + 1e-4 if scales else 1
    )
    twin = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)).double()

    def log_prob(weights):
        logits = torch.func.functional_call(twin, weights, tokens).logits[..., : end + 1]
        return -F.cross_entropy(logits[mask] / 0.7, targets[mask], reduction="none")

    old, new = log_prob(step.first["model"]).detach(), log_prob(step.weights["model"])
    terms = surrogate(new - old, advantage.view(40, 1).expand_as(mask)[mask], CLIP, 0.1)
    assert 0 < terms["clip_fraction"] < 1
    kl = ((old - new).exp() - (old - new) - 1).mean()
    step.assert_matches(terms["loss_policy"] + 0.3 * kl, loss_kl=kl, reward=reward.mean(), **terms)
