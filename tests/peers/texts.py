"""Awkward text, and tokenizers that the `tokenizers` library makes of it."""

import random

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|eot_id|>"]
SPECIAL += ["<|start_header_id|>", "<|end_header_id|>"]


def mixed(size, seed=0):
    """Prose, code, CJK, emoji, accents apart from their letters, and runs of every space."""
    draw = random.Random(seed)

    def letters(first, last, most):
        return "".join(chr(draw.randint(first, last)) for _ in range(draw.randint(1, most)))

    words = [letters(97, 122, 9) for _ in range(900)] + [
        letters(0x4E00, 0x4E40, 5) for _ in range(50)
    ]
    kinds = [
        *[lambda: " " + words[int(len(words) * draw.random() ** 3)]] * 14,
        lambda: draw.choice(words).title()
        + draw.choice(["'s", "'LL", "'re", "\u2019d", ".", "?!"]),
        lambda: f"\n{' ' * draw.randint(0, 17)}x[{draw.randint(0, 10**7)}] += f(*a, **b);",
        lambda: draw.choice(" \t\n\r\x0b\x85\xa0\u2003\u180e\u3000\x1c") * draw.randint(1, 9),
        lambda: draw.choice(
            ["\r\n", " \n ", "👩\u200d👧", "🇯🇵", "e\u0301", "\u212b", "½²٣", "\u017f", "\0"]
        ),
        lambda: letters(0x1F600, 0x1F640, 3)
        + letters(0x3041, 0x3090, 6)
        + letters(0x430, 0x44F, 7),
        lambda: draw.choice(["<|endoftext|>", "<|im_", "<tool>", "=" * 70, "aaaaaaa"]),
    ]
    parts, total = [], 0
    while total < size:
        parts.append(draw.choice(kinds)())
        total += len(parts[-1].encode())
    return "".join(parts)


def learned(style, text, size=700):
    """In the manner of gpt2, smollm, llama3 or qwen."""
    tokenizer = Tokenizer(models.BPE())
    steps = [pre.ByteLevel(add_prefix_space=False, use_regex=style in ("gpt2", "smollm"))]
    if style != "gpt2":
        steps.insert(
            0, pre.Digits(True) if style == "smollm" else pre.Split(Regex(GPT4), "isolated")
        )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre.Sequence(steps), decoders.ByteLevel()
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([text] if isinstance(text, str) else text, trainer)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens(["<tool>"])
    if style == "llama3":
        start = ("<|begin_of_text|>", tokenizer.token_to_id("<|begin_of_text|>"))
        tokenizer.model.ignore_merges = True
        tokenizer.post_processor = processors.TemplateProcessing(f"{start[0]} $A", None, [start])
    return tokenizer
