"""Times kiln beside Hugging Face's libraries, each side in turn, and keeps the better of two runs.

bpe       learning 32,768 tokens from TEXT, and encoding it; both from the file, on all cores
lora      a training step of MODEL with adapters on all its linear layers
generate  greedy decoding of MODEL at batch 1
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import peft
import tokenizers
import torch
import transformers

import texts
from harness import Run, kiln, kiln_path


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def report(name, unit, ours, theirs):
    """The two are functions that return a time."""
    times = [(ours(), theirs()) for _ in range(2)]
    own, other = (min(side) for side in zip(*times, strict=True))
    print(
        f"{name}: kiln {own:.3f} {unit}, the peer {other:.3f} {unit}, {other / own:.2f}x",
        flush=True,
    )


def fresh_folder(scratch):
    return Path(tempfile.mkdtemp(dir=scratch))


def bpe(args, scratch):
    def learn():
        os.environ["KILN_DATA"] = str(fresh_folder(scratch))
        kiln("tokenizer", "train", f"dataset.path={args.text}", "-o", scratch / "learned")

    def pieces():
        with open(args.text, newline="") as file:
            return ["".join(lines) for lines in iter(lambda: file.readlines(1 << 14), [])]

    def encode():
        options = ["tokenizer=pretrained", f"tokenizer.path={scratch / 'learned'}"]
        options += [f"dataset.path={args.text}", "-o", fresh_folder(scratch)]
        kiln("data", "prepare", scratch / "e.yaml", *options)

    def encode_theirs():
        tokenizer = tokenizers.Tokenizer.from_file(str(scratch / "learned/tokenizer.json"))
        tokenizer.encode_batch_fast(pieces())

    (scratch / "e.yaml").write_text("{task: language_model, dataset: {text: {path: '???'}}}")
    report(
        "learning",
        "s",
        lambda: seconds(learn),
        lambda: seconds(lambda: texts.learned("llama3", pieces(), 32767)),
    )
    report("encoding", "s", lambda: seconds(encode), lambda: seconds(encode_theirs))


def load(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def lora(args, scratch, steps=4):
    ids = torch.randint(1000, (steps, args.batch, args.length + 1))
    np.savez(scratch / "ids.npz", input=ids.flatten(0, 1).numpy())
    model = peft.get_peft_model(
        load(args.model), peft.LoraConfig(r=16, target_modules="all-linear")
    )
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)
    config = {"task": "language_model", "dataset": {"arrays": {"train": str(scratch / "ids.npz")}}}
    config |= {
        "load_checkpoint_path": f"hf://{args.model}",
        "batch_size": args.batch,
        "max_steps": steps,
    }
    adapted = sorted({name.rpartition(".")[2] for name in model.targeted_module_names})
    config |= {"lora": {"r": 16, "target_modules": adapted}, "log_interval": 1}
    (scratch / "e.yaml").write_text(json.dumps(config))

    def ours():
        run = Run(fresh_folder(scratch))
        kiln("train", scratch / "e.yaml", f"run_dir={run.folder}")
        return statistics.median(np.diff(run.logged("time")))

    def step(rows):
        logits = model(rows[:, :-1], use_cache=False).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()

    def theirs():
        return statistics.median([seconds(lambda rows=rows: step(rows)) for rows in ids][1:])

    model.train()
    report(f"LoRA on {args.batch} x {args.length} tokens", "s", ours, theirs)


def generate(
    args, scratch, prompt="Once upon a time, there was a little girl named Lily who", count=64
):
    model = load(args.model)
    ids = transformers.AutoTokenizer.from_pretrained(args.model)(prompt, return_tensors="pt")

    def ours(dtype):
        options = [
            "generation.temperature=0",
            f"generation.max_new_tokens={count}",
            f"dtype={dtype}",
        ]
        command = [kiln_path(), "generate", f"hf://{args.model}", f"--prompt={prompt}", *options]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        tokens, spent = re.search(r"(\d+) tokens in ([\d.]+) s", said).groups()
        return 1000 * float(spent) / int(tokens)

    def theirs():
        options = {"max_new_tokens": count, "min_new_tokens": count, "do_sample": False}
        return 1000 * seconds(lambda: model.generate(**ids, **options)) / count

    for dtype in ("float32", "bfloat16"):
        report(f"{dtype} against float32", "ms a token", lambda dtype=dtype: ours(dtype), theirs)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["bpe", "lora", "generate"])
    parser.add_argument("kiln")
    parser.add_argument("--text")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--length", type=int, default=256)
    args = parser.parse_args()
    os.environ["KILN"] = args.kiln
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        {"bpe": bpe, "lora": lora, "generate": generate}[args.what](args, Path(scratch))


if __name__ == "__main__":
    main()
