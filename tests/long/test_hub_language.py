"""Published language models and their tokenizers behave as in `transformers`. Uses the Hub."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import texts
from harness import Run, kiln

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Once upon a time", "def fibonacci(n):\n    ", "東京 is the capital of 🇯🇵, and"]
TALKS = [
    [
        *[{"role": "system", "content": "Be brief."}] * (i % 2),
        *[
            {"role": "user", "content": f" What is {i} + {i}?\n"},
            {"role": "assistant", "content": f"{i} + {i} = {2 * i} 🙂\n#### {2 * i}"},
        ]
        * (1 + i % 3),
    ]
    for i in range(12)
]


@pytest.fixture(params=["distilbert/distilgpt2", CHAT_MODEL])
def name(request, tmp_path):
    """pytest would keep the gigabytes of each test's folder."""
    with torch.no_grad():
        yield request.param
    shutil.rmtree(tmp_path)


def load(source):
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(source)


def write_talks(folder):
    path = folder / "talks.jsonl"
    path.write_text("".join(json.dumps({"messages": talk}) + "\n" for talk in TALKS))
    return path


def hold_to(theirs, ours, folder):
    model, tokenizer = load(theirs)
    ids = torch.tensor(tokenizer(texts.mixed(2000)).input_ids[:300]).view(3, 100)
    np.save(folder / "ids.npy", ids.numpy())
    kiln("predict", ours, folder / "ids.npy", "-o", folder / "out.npz")
    difference = np.abs(np.load(folder / "out.npz")["logits"] - model(ids).logits.numpy()).max()
    print(f"\n{theirs}: logits differ by at most {difference:.1e}")
    assert difference < 1e-3

    want = []
    for prompt in PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=32, do_sample=False)
        want.append(tokenizer.decode(tokens[0, inputs.input_ids.shape[1] :], True))
    options = [f"--prompt={prompt}" for prompt in PROMPTS]
    options += ["generation.temperature=0", "generation.max_new_tokens=32", "--json"]
    for cached in ("true", "false"):
        lines = kiln("generate", ours, *options, f"generation.use_cache={cached}")
        assert [json.loads(line)["text"] for line in lines.split("\n")[:-1]] == want


def test_logits_and_greedy_text_are_those_of_transformers(name, tmp_path):
    hold_to(name, f"hf://{name}", tmp_path)


def test_transformers_agrees_with_a_fine_tuned_model_that_it_loads(name, tmp_path):
    options = [f"load_checkpoint_path=hf://{name}", f"dataset.path={write_talks(tmp_path)}"]
    if name != CHAT_MODEL:
        options += ["chat_format=plain", "lora.target_modules=[c_attn,c_fc,c_proj]"]
    run = Run(tmp_path / "run")
    options += ["size=tiny", "max_steps=4", f"run_dir={run.folder}"]
    kiln("train", "autoregressive/finetune_lora", *options)
    first, *_, last = run.logged("train/loss")
    assert last < first
    kiln("export", "huggingface", run.folder, "-o", tmp_path / "merged")
    hold_to(tmp_path / "merged", run.folder, tmp_path)


def test_a_megabyte_of_mixed_text_gets_the_ids_of_tokenizers(name, tmp_path):
    text = texts.mixed(1 << 20)
    (tmp_path / "a.txt").write_bytes(text.encode())
    got = kiln("tokenizer", "encode", f"hf://{name}", tmp_path / "a.txt")
    want = tokenizers.Tokenizer.from_pretrained(name).encode(text).ids
    assert list(map(int, got.split())) == want


def test_chat_ids_are_those_of_apply_chat_template(tmp_path):
    got = kiln("tokenizer", "encode", f"hf://{CHAT_MODEL}", write_talks(tmp_path), "--chat")
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    want = tokenizer.apply_chat_template(TALKS, return_dict=False)
    assert [list(map(int, line.split())) for line in got.splitlines()] == want
