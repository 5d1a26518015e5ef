"""One step of each generative task against PyTorch's gradients, the samplers against their papers'
formulas, and each task's export against `kiln predict`."""

import math

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from torch.nn import functional as fn

import draws
from harness import Run, kiln, relative_error

BATCH, CLASSES = 6, 3
RNG = np.random.default_rng(0)
PIXELS, OTHERS = RNG.integers(0, 256, (2, BATCH, 3, 18, 20), np.uint8)
LABELS = np.arange(BATCH) % CLASSES
SIGNED = torch.from_numpy(PIXELS).double() / 127.5 - 1
ONE_HOT = fn.one_hot(torch.from_numpy(LABELS)).double()


def train(folder, name, config, inputs=PIXELS, targets=LABELS, **settings):
    np.savez(folder / "data.npz", input=inputs, target=targets)
    fixed = {
        "dataset": {"arrays": {"train": str(folder / "data.npz")}},
        "optimizer": "sgd",
        "batch_size": BATCH,
        "max_steps": 1,
        "shuffle": False,
        "run_dir": str(folder / name),
    }
    (folder / "a.yaml").write_text(yaml.safe_dump(fixed | config | settings))
    kiln("train", folder / "a.yaml")
    return Run(folder / name)


class Weights(dict):
    """A model's first weights, with its layers as functions of their names."""

    def __init__(self, run, entry="model"):
        tensors = run.tensors(entry).items()
        buffers = ("running_mean", "running_var", "num_batches_tracked")
        super().__init__(
            {k: v.double().requires_grad_() for k, v in tensors if not k.endswith(buffers)}
        )

    def of(self, name):
        return self[f"{name}.weight"], self.get(f"{name}.bias")

    def linear(self, name, x):
        return fn.linear(x, *self.of(name))

    def conv(self, name, x, stride=1):
        return fn.conv2d(x, *self.of(name), stride, (self.of(name)[0].shape[-1] - 1) // 2)

    def batch_norm(self, name, x):
        return fn.batch_norm(x, None, None, *self.of(name), training=True)

    def group_norm(self, name, x):
        return fn.group_norm(x, 8, *self.of(name))

    def step(self, loss, lr, got):
        """Takes a step, and holds kiln's change to it within 2e-4 of its norm."""
        changes = [-lr * g for g in torch.autograd.grad(loss, list(self.values()))]
        whole = torch.cat([c.flatten() for c in changes]).norm()
        for (name, weight), change in zip(self.items(), changes, strict=True):
            error = (got[name] - weight - change).norm()
            assert error <= 2e-4 * change.norm() + 2e-6 * (whole + weight.norm()), name
            weight.data += change


def first_step(folder, config, lr=0.05, **data):
    return train(folder, "start", config, lr=0, **data), train(folder, "run", config, lr=lr, **data)


def dcgan(w, z):
    x = w.linear("stem", z).unflatten(1, (-1, 5, 5))
    for i in range(2):
        x = fn.conv_transpose2d(w.batch_norm(f"{i}.norm", x).relu(), *w.of(f"{i}.conv"), 2, 1)
    return x[:, :, :18, :20].tanh()


def dcgan_critic(w, x):
    x = fn.leaky_relu(w.conv("0.conv", x, 2), 0.2)
    x = fn.leaky_relu(w.batch_norm("1.norm", w.conv("1.conv", x, 2)), 0.2)
    return w.linear("head", x.flatten(1))


def patchgan(w, x):
    x = fn.leaky_relu(w.conv("0.conv", x, 2), 0.2)
    x = fn.instance_norm(w.conv("1.conv", x), None, None, *w.of("1.norm"))
    return w.conv("head", fn.leaky_relu(x, 0.2))


def unet_block(w, name, x, condition):
    y = w.conv(f"{name}.conv1", fn.silu(w.group_norm(f"{name}.norm1", x)))
    y = w.group_norm(f"{name}.norm2", y)
    if condition is not None:
        y = y + w.linear(f"{name}.shift", condition)[:, :, None, None]
    y = w.conv(f"{name}.conv2", fn.silu(y))
    return y + (x if x.shape == y.shape else w.conv(f"{name}.shortcut", x))


def unet_attention(w, name, x):
    qkv = w.linear(f"{name}.qkv", w.group_norm(f"{name}.norm", x).flatten(2).mT)
    y = fn.scaled_dot_product_attention(*qkv.unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4))
    return x + w.linear(f"{name}.out", y.transpose(1, 2).flatten(2)).mT.reshape(x.shape)


UNET = {"unet": {"channels": [16, 32], "attention": [1], "patch_size": 2}}


def unet(w, x, time=None, classes=None):
    condition = None
    if time is not None:
        angles = time[:, None] * 10000 ** (-torch.arange(32).double() / 32)
        waves = torch.cat([angles.sin(), angles.cos()], 1)
        condition = w.linear("condition.time.2", fn.silu(w.linear("condition.time.0", waves)))
        condition = fn.silu(condition + w.linear("condition.class", classes))
    skip = unet_block(w, "down.0.blocks.0", w.conv("down.0.conv", x, 2), condition)
    x = unet_block(w, "down.1.blocks.0", w.conv("down.1.conv", skip, 2), condition)
    x = unet_attention(w, "down.1.attention.0", x)
    x = w.conv("up.0.conv", fn.silu(w.group_norm("up.0.norm", x)))
    x = torch.cat([fn.interpolate(x, scale_factor=2)[:, :, :9], skip], 1)
    x = unet_block(w, "up.0.blocks.0", x, condition)
    return fn.pixel_shuffle(w.conv("head", fn.silu(w.group_norm("norm", x))), 2)


def bce(scores, label):
    return fn.binary_cross_entropy_with_logits(scores, torch.full_like(scores, label))


OBJECTIVES = {
    "non_saturating": (lambda s: bce(s, 1), lambda r, f: bce(r, 1) + bce(f, 0)),
    "hinge": (lambda s: -s.mean(), lambda r, f: (1 - r).relu().mean() + (1 + f).relu().mean()),
    "least_squares": (
        lambda s: (s - 1).square().mean(),
        lambda r, f: (r - 1).square().mean() + f.square().mean(),
    ),
}


def gan(condition="none", **fields):
    critic = {"dcgan_discriminator": {"channels": 8}}
    task = {"latent_dim": 7, "condition": condition, "discriminator": critic} | fields
    return {"task": {"gan": task}, "model": {"dcgan_generator": {"channels": 8}}}


@pytest.mark.parametrize(
    ("objective", "condition"),
    [("non_saturating", "none"), ("hinge", "class"), ("least_squares", "none")],
)
def test_a_gan_step_has_pytorchs_gradients(tmp_path, objective, condition):
    start, run = first_step(tmp_path, gan(condition, objective=objective))
    generator, critic = Weights(start), Weights(start, "discriminator")
    classes = ONE_HOT if condition == "class" else ONE_HOT[:, :0]
    z = torch.cat([draws.normal((BATCH, 7), draws.task("latent")), classes], 1)
    planes = classes[:, :, None, None].expand(-1, -1, 18, 20)

    def score(x):
        return dcgan_critic(critic, torch.cat([x, planes], 1))

    generator.step(OBJECTIVES[objective][0](score(dcgan(generator, z))), 0.05, run.tensors())
    loss = OBJECTIVES[objective][1](score(SIGNED), score(dcgan(generator, z).detach()))
    critic.step(loss, 0.05, run.tensors("discriminator"))
    assert run.logged("train/discriminator/loss") == pytest.approx([loss.item()], rel=1e-4)


PIX2PIX = {
    "task": {
        "gan": {
            "adversarial_weight": 0.5,
            "discriminator": {"patchgan": {"channels": 8, "stages": 1}},
            "discriminator_optimizer": {"sgd": {"lr": 0.02}},
        }
    },
    "model": UNET,
    "loss": "l1",
}
FLOAT_OTHERS = OTHERS.astype(np.float32) / 127.5 - 1


def test_a_picture_to_picture_step_has_pytorchs_gradients(tmp_path):
    frozen = PIX2PIX | {"task": {"gan": PIX2PIX["task"]["gan"] | {"discriminator_optimizer": None}}}
    start = train(tmp_path, "start", frozen, targets=FLOAT_OTHERS, lr=0)
    run = train(tmp_path, "run", PIX2PIX, targets=FLOAT_OTHERS, lr=0.05)
    generator, critic = Weights(start), Weights(start, "discriminator")
    real = torch.from_numpy(FLOAT_OTHERS).double()

    def score(x):
        return patchgan(critic, torch.cat([SIGNED, x], 1))

    fake = unet(generator, SIGNED)
    generator.step(fn.l1_loss(fake, real) + 0.5 * bce(score(fake), 1), 0.05, run.tensors())
    loss = bce(score(real), 1) + bce(score(unet(generator, SIGNED).detach()), 0)
    critic.step(loss, 0.02, run.tensors("discriminator"))


def levels(prediction, schedule):
    """The factors of the sample and of the noise at each of 1,000 times."""
    ends = torch.arange(1001).double() / 1000
    if prediction == "flow":
        return 1 - ends[1:], ends[1:]
    curve = ((ends + 0.008) / 1.008 * math.pi / 2).cos() ** 2
    betas = (1 - curve[1:] / curve[:-1]).clamp(max=0.999)
    if schedule == "linear":
        betas = torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64)
    kept = (1 - betas).cumprod(0)
    return kept.sqrt(), (1 - kept).sqrt()


def diffusion(prediction, schedule):
    fields = {"prediction": prediction, "beta_schedule": schedule, "condition": "class"}
    return {"task": {"diffusion": fields | {"class_dropout": 0.4}}, "model": UNET}


PREDICTIONS = [("noise", "linear"), ("v", "cosine"), ("flow", "auto")]


@pytest.mark.parametrize(("prediction", "schedule"), PREDICTIONS)
def test_a_diffusion_step_has_pytorchs_gradients(tmp_path, prediction, schedule):
    start, run = first_step(tmp_path, diffusion(prediction, schedule))
    time = (draws.uniform((BATCH,), draws.task("time")) * 1000).long()
    alpha, sigma = (level[time, None, None, None] for level in levels(prediction, schedule))
    noise = draws.normal(SIGNED.shape, draws.task("noise"))
    classes = ONE_HOT * (draws.uniform((BATCH, 1), draws.task("class")) >= 0.4)
    assert 0 < classes.sum() < BATCH
    target = {"noise": noise, "v": alpha * noise - sigma * SIGNED, "flow": noise - SIGNED}
    model = Weights(start)
    pred = unet(model, alpha * SIGNED + sigma * noise, time, classes)
    model.step(fn.mse_loss(pred, target[prediction]), 0.05, run.tensors())


@pytest.mark.parametrize("sampler", ["ddim", "ddpm"])
@pytest.mark.parametrize(("prediction", "schedule"), PREDICTIONS)
def test_a_sampler_follows_its_paper_with_guidance(tmp_path, prediction, schedule, sampler):
    run = train(tmp_path, "run", diffusion(prediction, schedule))
    settings = [f"task.sampler={sampler}", "task.sampling_steps=4", "task.guidance=2"]
    kiln("generate", run.folder, "-n", BATCH, "-o", tmp_path / "x.npy", *settings)
    model, (alphas, sigmas) = Weights(run), levels(prediction, schedule)
    x = draws.normal(SIGNED.shape, draws.task("start"), purpose="generation")
    for step, t in enumerate([999, 749, 499, 249]):
        given, free = (unet(model, x, torch.full((BATCH,), t), c) for c in (ONE_HOT, 0 * ONE_HOT))
        pred, a, s = free + 2 * (given - free), alphas[t], sigmas[t]
        clean = {"noise": (x - s * pred) / a, "v": a * x - s * pred, "flow": x - s * pred}
        clean = clean[prediction].clamp(-1, 1)
        if t == 249:
            break
        a_next, s_next = alphas[t - 250], sigmas[t - 250]
        variance = (s_next / s) ** 2 * (s**2 - (a * s_next / a_next) ** 2) * (sampler == "ddpm")
        fresh = draws.normal(x.shape, draws.task("noise"), step=step, purpose="generation")
        old = (s_next**2 - variance).clamp(min=0).sqrt() * (x - a * clean) / s
        x = a_next * clean + old + variance.sqrt() * fresh
    want = (clean.detach().numpy() + 1) * 127.5
    assert np.abs(np.load(tmp_path / "x.npy") - want).max() < 0.6


def gaussian(w, x):
    mean, log_var = x.chunk(2, 1)
    normal = torch.distributions.Normal(mean, (log_var / 2).exp())
    kl = torch.distributions.kl_divergence(normal, torch.distributions.Normal(0, 1))
    z = mean + normal.scale * draws.normal(mean.shape, draws.hashed("1"))
    return z, {"kl": (kl.sum() / BATCH, 2 / PIXELS[0].size)}


def quantized(w, x):
    z, book = fn.normalize(x.movedim(1, -1), dim=-1), fn.normalize(w["1.codebook"], dim=-1)
    nearest = book[torch.cdist(z, book).argmin(-1)]
    terms = {
        "commitment": (fn.mse_loss(z, nearest.detach()), 0.25),
        "codebook": (fn.mse_loss(nearest, z.detach()), 1),
    }
    return (z + (nearest - z).detach()).movedim(-1, 1), terms


def coded(w, x):
    gain = w["1.log_gain"].exp()
    noisy = (x * gain + draws.uniform(x.shape, draws.hashed("1")) - 0.5)[..., None]
    cdf = [((noisy + h - w["1.means"]) / w["1.log_scales"].exp()).sigmoid() for h in (0.5, -0.5)]
    bits = -(w["1.logits"].softmax(-1) * (cdf[0] - cdf[1])).sum(-1).log2().sum()
    return x + ((x * gain).round() - x * gain).detach() / gain, {"rate": (bits / BATCH / 360, 0.1)}


BOTTLENECKS = {"gaussian_latent": gaussian, "vector_quantizer": quantized}


@pytest.mark.parametrize(("layer", "twin"), [*BOTTLENECKS.items(), ("entropy_bottleneck", coded)])
def test_a_bottleneck_adds_its_terms_to_the_loss(tmp_path, layer, twin):
    ends = [{"conv2d": {"kernel_size": 1} | size} for size in ({"out_channels": 4}, {})]
    config = {"task": "autoencoder", "model": {"sequential": {"layers": [ends[0], layer, ends[1]]}}}
    start, run = first_step(tmp_path, config, lr=1)
    model, x = Weights(start), (SIGNED + 1) / 2
    latent, terms = twin(model, model.conv("0", x))
    terms["mse"] = (fn.mse_loss(model.conv("2", latent), x), 1)
    for name, (value, _) in terms.items():
        assert run.logged(f"train/loss/{name}") == pytest.approx([value.item()], rel=1e-4)
    model.step(sum(value * weight for value, weight in terms.values()), 1, run.tensors())


BODY = {"channels": [8, 16], "latent_channels": 4}
MAE = {"mae": {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "decoder_layers": 1}}
DEPLOYED = {
    "segmentation": {"task": "segmentation", "model": UNET},
    "codec": {
        "task": "autoencoder",
        "model": {"conv_autoencoder": BODY | {"bottleneck": "entropy_bottleneck", "blocks": 1}},
    },
    "vae": {"task": "autoencoder", "model": {"vae": {"latent_dim": 5, "norm": "batch"}}},
    "vq_vae": {"task": "autoencoder", "model": {"vq_vae": BODY | {"transformer_layers": 1}}},
    "mae": {"task": {"masked_autoencoder": {"patch_size": 2}}, "model": MAE},
    "gan": gan("class"),
    "pix2pix": PIX2PIX,
    "diffusion": diffusion("v", "cosine"),
    "layered_diffusion": {
        "task": "diffusion",
        "model": {"sequential": {"layers": ["add_condition", {"conv2d": {"kernel_size": 1}}]}},
    },
}


@pytest.mark.parametrize("name", DEPLOYED)
def test_onnx_runtime_gives_kilns_answer(tmp_path, name):
    targets = {"segmentation": OTHERS[:, 0] % 3, "pix2pix": FLOAT_OTHERS}.get(name, LABELS)
    run = train(tmp_path, "run", DEPLOYED[name], SIGNED.float(), targets, lr=0.01, ema_decay=0.5)
    kiln("export", "onnx", run.folder, "-o", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for batch in (1, 3, 17):
        shapes = {port.name: [batch, *port.shape[1:]] for port in session.get_inputs()}
        inputs = {
            "input": RNG.normal(size=shapes["input"]).astype(np.float32),
            "time": RNG.integers(0, 1000, batch).astype(np.float32),
            "label": RNG.integers(-1, CLASSES, batch),
        }
        inputs = {key: inputs[key] for key in shapes}
        np.savez(tmp_path / "in.npz", **inputs)
        kiln("predict", run.folder, tmp_path / "in.npz", "-o", tmp_path / "out.npz")
        want = np.load(tmp_path / "out.npz")["logits" if name == "segmentation" else "pred"]
        (got,) = session.run(["pred"], inputs)
        assert relative_error(torch.from_numpy(got), torch.from_numpy(want)) < 1e-4


def test_a_masked_autoencoder_sees_nothing_of_the_hidden_patches(tmp_path):
    run = train(tmp_path, "run", DEPLOYED["mae"], SIGNED.float())
    x = SIGNED.float()
    pred = run.predict(x)
    hidden = pred != x
    assert hidden.float().mean() == pytest.approx(0.75, abs=0.01)
    assert torch.equal(run.predict(torch.where(hidden, 5, x)), pred)
