"""Language models against `transformers`: logits, gradients, packing, LoRA, decoding, exports."""

import copy
import itertools
import json
import math

import numpy as np
import onnxruntime
import pytest
import torch
import transformers

import texts
from harness import Run, kiln, relative_error

SIZES = {
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 100,
}
LONG_WAVES = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 16}
LONG_WAVES |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500.0}
MODELS = {
    "gpt2": {
        "n_embd": 48,
        "n_layer": 2,
        "n_head": 4,
        "resid_pdrop": 0,
        "embd_pdrop": 0,
        "attn_pdrop": 0,
    },
    "llama": SIZES | {"num_key_value_heads": 2, "head_dim": 20, "rope_parameters": LONG_WAVES},
    "qwen2": SIZES | {"num_key_value_heads": 1, "tie_word_embeddings": True},
    "nanochat": SIZES | {"intermediate_size": 192},
}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
PROMPTS = ["a", texts.mixed(90, 3).replace("\0", ""), texts.mixed(25, 4).replace("\0", "")]


class Published:
    """Random weights in bfloat16 and in shards, as `transformers` saves them."""

    def __init__(self, name, folder):
        torch.manual_seed(0)
        self.name, self.folder = name, folder
        self.tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=texts.learned("gpt2", texts.mixed(9000), 300),
            eos_token="<|endoftext|>",
            chat_template=TEMPLATE,
        )
        ends = dict.fromkeys(
            ["bos_token_id", "eos_token_id", "pad_token_id"], self.tokenizer.eos_token_id
        )
        config = transformers.AutoConfig.for_model(
            name,
            vocab_size=len(self.tokenizer),
            max_position_embeddings=128,
            **ends,
            **MODELS[name],
        )
        model = transformers.AutoModelForCausalLM.from_config(config)
        for parameter in model.parameters():
            parameter.data += 0.15 * torch.randn_like(parameter)
        model.bfloat16().save_pretrained(folder, max_shard_size="40KB")
        self.tokenizer.save_pretrained(folder)
        self.model = load(folder)

    def train(self, folder, talks, *overrides):
        """One step of SGD on all the conversations."""
        (folder / "talks.jsonl").write_text(
            "".join(json.dumps({"messages": t}) + "\n" for t in talks)
        )
        data = {
            "path": str(folder / "talks.jsonl"),
            "val": str(folder / "talks.jsonl"),
            "max_length": 128,
        }
        config = {
            "task": "language_model",
            "dataset": {"chat": data},
            "optimizer": "sgd",
            "lr": 0.1,
        }
        config |= {
            "load_checkpoint_path": str(self.folder),
            "max_steps": 1,
            "run_dir": str(folder / "run"),
        }
        (folder / "e.yaml").write_text(json.dumps(config))
        kiln("train", folder / "e.yaml", *overrides)
        return Run(folder / "run")

    def loss(self, model, talks):
        """Each conversation by itself; the answers and the token that ends each count."""
        total, count = 0, 0
        for talk in talks:
            ids, labels = [], []
            for message in talk:
                head = self.tokenizer(f"<|im_start|>{message['role']}\n").input_ids
                body = self.tokenizer(message["content"] + "<|im_end|>").input_ids
                ids += head + body + self.tokenizer("\n").input_ids
                labels += [-100] * len(head) + (body if message["role"] == "assistant" else [])
                labels += [-100] * (len(ids) - len(labels))
            logits, targets = model(torch.tensor([ids])).logits[0, :-1], torch.tensor(labels[1:])
            total += torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
            count += int((targets != -100).sum())
        return total / count


def load(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values())
    return model


@pytest.fixture(scope="module", params=MODELS)
def published(request, tmp_path_factory):
    return Published(request.param, tmp_path_factory.mktemp(request.param))


TALKS = [
    [
        {"role": role, "content": f"w{'ord ' * (i + k)}{i}"}
        for k, role in enumerate(["user", "assistant"] * (1 + i % 2))
    ]
    for i in range(5)
]


def test_logits_are_those_of_transformers(published, tmp_path):
    ids = torch.randint(300, (3, 101))
    np.save(tmp_path / "ids.npy", ids.numpy())
    kiln("predict", published.folder, tmp_path / "ids.npy", "-o", tmp_path / "out.npz")
    got = torch.from_numpy(np.load(tmp_path / "out.npz")["logits"])
    assert (got - published.model(ids).logits).abs().max() < 1e-4


@pytest.mark.parametrize(
    "setting",
    ["generation.use_cache=true", "generation.use_cache=false", "dtype=bfloat16", "batch_size=2"],
)
def test_greedy_tokens_are_those_of_transformers(published, setting):
    options = [f"--prompt={prompt}" for prompt in PROMPTS] + [setting, "generation.temperature=0"]
    lines = kiln("generate", published.folder, *options, "generation.max_new_tokens=24", "--json")
    for prompt, line in zip(PROMPTS, lines.split("\n"), strict=False):
        ids = torch.tensor([published.tokenizer(prompt).input_ids])
        want = published.model.generate(ids, max_new_tokens=24, do_sample=False)[0, ids.shape[1] :]
        want = want[want != published.tokenizer.eos_token_id].tolist()
        assert json.loads(line)["tokens"] == want
        assert json.loads(line)["text"] == published.tokenizer.decode(want)


def test_draws_follow_the_probabilities_that_transformers_leaves(published):
    settings = {"temperature": 1.5, "top_k": 9, "top_p": 0.8}
    options = [f"generation.{key}={value}" for key, value in settings.items()]
    lines = kiln(
        "generate",
        published.folder,
        "--prompt=a",
        "-n",
        4000,
        "generation.max_new_tokens=1",
        *options,
        "--json",
    )
    drawn = [
        (json.loads(line)["tokens"] or [published.tokenizer.eos_token_id])[0]
        for line in lines.split("\n")[:-1]
    ]
    ids = torch.tensor([published.tokenizer("a").input_ids])
    scores = published.model.generate(
        ids,
        max_new_tokens=1,
        do_sample=True,
        output_scores=True,
        return_dict_in_generate=True,
        **settings,
    ).scores[0][0]
    got = torch.bincount(torch.tensor(drawn), minlength=len(scores)) / len(drawn)
    assert (got > 0).tolist() == scores.isfinite().tolist()
    assert (got - scores.softmax(0)).abs().max() < 0.035


@pytest.mark.parametrize(
    "setting", ["dataset.packing=true", "dataset.packing=false", "micro_batch_size=1"]
)
def test_packed_conversations_train_as_each_would_alone(published, setting, tmp_path):
    run, model = published.train(tmp_path, TALKS, setting), copy.deepcopy(published.model)
    loss = published.loss(model, TALKS)
    loss.backward()
    assert run.logged("train/loss") == pytest.approx([loss.item()], rel=1e-5)
    got = run.tensors()
    assert sorted(got) == sorted(dict(model.named_parameters()))
    for name, parameter in model.named_parameters():
        change = (parameter - got[name]) / 0.1
        assert (change - parameter.grad).abs().max() < 2e-4 * parameter.grad.abs().max() + 2e-6, (
            name
        )


def test_adapters_train_alone_and_transformers_loads_them_merged(published, tmp_path):
    targets = "[c_attn,c_proj]" if published.name == "gpt2" else "[q_proj,mlp]"
    options = [f"lora.target_modules={targets}", "lora.r=3", "lora.lora_alpha=7", "max_steps=3"]
    run = published.train(tmp_path, TALKS, *options, "metrics=[bits_per_byte]")
    got = run.tensors()
    kiln("export", "huggingface", run.folder, "-o", tmp_path / "merged")
    merged, moved = load(tmp_path / "merged"), 0
    for name, start in published.model.named_parameters():
        assert torch.equal(got[name], start)
        if (down := got.get(name.removesuffix("weight") + "lora_A.weight")) is not None:
            product = 7 / 3 * got[name.replace(".weight", ".lora_B.weight")] @ down
            start = start + (product.T if published.name == "gpt2" else product)
            moved += bool(product.abs().max() > 1e-4)
        assert torch.allclose(merged.get_parameter(name), start, atol=1e-6)
    assert moved >= 6
    loss = published.loss(merged, TALKS).item()
    assert run.logged("val/loss")[-1] == pytest.approx(loss, rel=1e-5)
    assert run.logged("val/perplexity")[-1] == pytest.approx(math.exp(loss), rel=1e-4)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "merged").chat_template == TEMPLATE


def test_onnx_runtime_agrees_whole_and_with_past_keys_and_values(published, tmp_path):
    kiln("export", "onnx", published.folder, "-o", tmp_path / "whole.onnx")
    kiln("export", "onnx", published.folder, "-o", tmp_path / "past.onnx", "export.past=true")
    whole, stepping = (
        onnxruntime.InferenceSession(tmp_path / f"{n}.onnx") for n in ("whole", "past")
    )
    for batch, cuts in [(1, [0, 1, 2, 9]), (3, [0, 7, 8, 30]), (17, [0, 4])]:
        ids = torch.randint(300, (batch, cuts[-1]))
        want = published.model(ids).logits
        assert (
            relative_error(torch.from_numpy(whole.run(None, {"input": ids.numpy()})[0]), want)
            < 1e-4
        )
        ports = stepping.get_inputs()[2:]
        past = [np.zeros((batch, p.shape[1], 0, p.shape[3]), np.float32) for p in ports]
        for first, end in itertools.pairwise(cuts):
            fed = {
                "input": ids[:, first:end].numpy(),
                "position_ids": np.tile(np.arange(first, end), (batch, 1)),
            }
            got, *past = stepping.run(
                None, fed | {p.name: x for p, x in zip(ports, past, strict=True)}
            )
            assert relative_error(torch.from_numpy(got), want[:, first:end]) < 1e-4


def test_choices_are_scored_by_their_likelihood(published, tmp_path):
    def nats(question, choice):
        before, after = published.tokenizer(
            [f"Question: {question}\nAnswer:", f" {choice}"]
        ).input_ids
        logits = published.model(torch.tensor([before + after])).logits[0, len(before) - 1 : -1]
        return torch.nn.functional.cross_entropy(
            logits, torch.tensor(after), reduction="sum"
        ).item()

    rows, per_byte = [], 0
    for i in range(12):
        choices = ["abc"[: 1 + (i + k) % 3] + str(k) for k in range(3)]
        scores = np.array([nats(f"q{i}", choice) for choice in choices])
        answer = int(scores.argmin() + (i >= 9)) % 3
        per_byte += (scores / [len(choice) for choice in choices]).argmin() == answer
        rows.append(
            {"question": f"q{i}", "choices": choices, "answer": "ABC"[answer] if i % 2 else answer}
        )
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    got = json.loads(kiln("eval", published.folder, "--questions", tmp_path / "q.jsonl", "--json"))
    assert (got["test/accuracy"], got["test/accuracy_per_byte"]) == (0.75, per_byte / 12)


def test_bits_per_byte_count_each_token_of_the_text_once(published, tmp_path):
    text = "héllo wörld, " * 20
    (tmp_path / "a.txt").write_text(text)
    options = ["dataset=text", f"dataset.path={tmp_path / 'a.txt'}", "dataset.max_length=50"]
    got = json.loads(kiln("eval", published.folder, *options, "metrics=[bits_per_byte]", "--json"))
    ids = torch.tensor(published.tokenizer(text).input_ids)
    total = sum(
        torch.nn.functional.cross_entropy(
            published.model(x[None]).logits[0], y, reduction="sum"
        ).item()
        for x, y in zip(ids[:-1].split(50), ids[1:].split(50), strict=True)
    )
    size = len(text.encode()) - len(published.tokenizer.decode(ids[:1]).encode())
    assert got["test/bits_per_byte"] == pytest.approx(total / size / math.log(2), rel=1e-5)
