"""Tokenizers against `tokenizers`, chat formats against `transformers`, Parquet from pyarrow."""

import functools
import hashlib
import http.server
import json
import random
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer, models
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import texts
from harness import kiln


def write(path, text):
    path.write_bytes(text.encode())
    return path


def ids_of(line):
    return [int(word) for word in line.split()]


def prepare(folder, dataset, *overrides):
    """The training split's tokens, as the manual describes their files."""
    write(folder / "e.yaml", json.dumps({"task": "language_model", "dataset": dataset}))
    kiln("data", "prepare", folder / "e.yaml", *overrides, "-o", folder / "shards")
    width = json.loads((folder / "shards/tokens.json").read_text())["token_bytes"]
    return np.fromfile(folder / "shards/train-00000.bin", f"<u{width}")


@pytest.mark.parametrize("style", ["gpt2", "smollm", "llama3", "qwen"])
def test_ids_are_those_of_tokenizers_also_where_a_file_is_cut_into_passages(style, tmp_path):
    theirs, text = texts.learned(style, texts.mixed(60_000)), texts.mixed(300_000, seed=1)
    theirs.save(str(path := tmp_path / "tokenizer.json"))
    want = theirs.encode(text).ids
    ids = kiln("tokenizer", "encode", path, write(tmp_path / "a.txt", text))
    assert ids_of(ids) == want
    dataset = {"text": {"path": str(tmp_path / "a.txt")}}
    got = prepare(tmp_path, dataset, "tokenizer=pretrained", f"tokenizer.path={path}")
    assert got.tolist() == [*want, theirs.token_to_id("<|endoftext|>")]


@pytest.mark.parametrize("pattern, style", [("gpt2", "gpt2"), ("gpt4", "llama3")])
def test_bpe_learns_the_merges_of_tokenizers(pattern, style, tmp_path):
    text = texts.mixed(300_000).replace("<|endoftext|>", "")
    options = [f"tokenizer.pattern={pattern}", "tokenizer.vocab_size=1501", "-o", tmp_path / "own"]
    kiln("tokenizer", "train", f"dataset.path={write(tmp_path / 'a.txt', text)}", *options)
    ours = Tokenizer.from_file(str(tmp_path / "own/tokenizer.json"))
    merges = [
        json.loads(t.to_str())["model"]["merges"] for t in (ours, texts.learned(style, text, 1500))
    ]
    assert merges[0] == merges[1]


def test_a_pattern_means_what_it_does_to_tokenizers(tmp_path):
    text = "so to go\nso to go\n" * 50
    options = ["tokenizer.vocab_size=270", f"dataset.path={write(tmp_path / 'a.txt', text)}"]
    kiln(
        "tokenizer",
        "train",
        r"tokenizer.pattern='^[a-z]+|[a-z]+$|.'",
        *options,
        "-o",
        tmp_path / "own",
    )
    theirs = Tokenizer.from_file(str(tmp_path / "own/tokenizer.json"))
    ids = kiln("tokenizer", "encode", tmp_path / "own", tmp_path / "a.txt")
    assert ids_of(ids) == theirs.encode(text).ids


@pytest.mark.parametrize("name", ["characters", "bytes", "nanochat_bpe"])
def test_transformers_reads_what_kiln_writes(name, tmp_path):
    text = texts.mixed(20_000).replace("\0", "")
    path = write(tmp_path / "a.txt", text)
    kiln("tokenizer", "train", f"tokenizer={name}", f"dataset.path={path}", "-o", tmp_path / "own")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "own")
    ids = ids_of(kiln("tokenizer", "encode", tmp_path / "own", path))
    assert ids == theirs(text).input_ids
    assert theirs.decode(ids) == (theirs.bos_token or "") + text


@pytest.mark.parametrize(
    "model, step, words",
    [
        (models.WordPiece({"a": 0}), None, "WordPiece"),
        (models.Unigram([("a", 0.0)]), None, "Unigram"),
        (models.BPE({"a": 0}, [], byte_fallback=True), None, "SentencePiece"),
        (models.BPE({"a": 0}, []), pre.Metaspace(), "Metaspace"),
    ],
)
def test_other_kinds_are_refused_by_name(model, step, words, tmp_path):
    theirs = Tokenizer(model)
    theirs.pre_tokenizer = step
    theirs.save(str(path := tmp_path / "tokenizer.json"))
    with pytest.raises(RuntimeError, match=f"exit 3.*{words}"):
        kiln("tokenizer", "encode", path, path)


CHATML = """{%- if tools %}{{ tools | tojson(indent=4) }}{% elif messages[0]['role'] != 'system' %}
    {{- '<|im_start|>system\\nBe brief.<|im_end|>\\n' }}
{%- endif %}
{% for m in messages %}
    {% if m.role in ['user', 'system'] or (m.role == "assistant" and not m.tool_calls) %}
<|im_start|>{{ m.role ~ '\\n' + m['content'] }}<|im_end|>
    {% else %}{% for call in m.tool_calls %}{{ call | items }}{% endfor %}{% endif %}
{% endfor %}{# the prompt #}
{{- '<|im_start|>assistant\\n' if add_generation_prompt }}"""
LLAMA3 = """{{- bos_token }}
{%- if not date is defined %}{% set date = "26 Jul 2024" %}{% endif %}
{%- set ns = namespace(system="") %}
{%- if messages[0]['role'] == 'system' %}
    {%- set ns.system = messages[0]['content']|trim %}{% set messages = messages[1:] %}
{%- endif %}
{{- "<|start_header_id|>system<|end_header_id|>\\n\\nToday: " + date }}
{{- "\\n\\n" + ns.system }}<|eot_id|>
{%- for message in messages %}
    {%- if (message.role == 'user') != (loop.index0 % 2 == 0) %}
        {{- raise_exception('no') }}
    {%- endif %}
    {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\\n\\n' }}
    {{- message.content | trim + eos_token }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}
{%- endif %}"""


def conversations(count=30):
    draw = random.Random(0)
    for i in range(count):
        roles = ["system"] * (i % 2) + ["user", "assistant"] * draw.randint(1, 3)
        said = (texts.mixed(draw.randint(0, 60), draw.random()).replace("<|", "") for _ in roles)
        yield [{"role": role, "content": text} for role, text in zip(roles, said, strict=True)]


def write_talks(path, talks):
    return write(path, "".join(json.dumps({"messages": talk}) + "\n" for talk in talks))


def published(folder, template, style="llama3"):
    theirs = PreTrainedTokenizerFast(
        tokenizer_object=texts.learned(style, texts.mixed(30_000) + "\n\n\n" * 50),
        bos_token="<|begin_of_text|>",
        eos_token="<|eot_id|>",
        chat_template=template,
    )
    theirs.save_pretrained(folder)
    return theirs


@pytest.mark.parametrize(
    "template, style", [(CHATML, "qwen"), (LLAMA3, "llama3")], ids=["chatml", "llama3"]
)
def test_chat_ids_are_those_of_apply_chat_template(template, style, tmp_path):
    theirs, talks = published(tmp_path / "t", template, style), list(conversations())
    lines = kiln(
        "tokenizer", "encode", tmp_path / "t", write_talks(tmp_path / "a.jsonl", talks), "--chat"
    )
    assert list(map(ids_of, lines.splitlines())) == theirs.apply_chat_template(
        talks, return_dict=False
    )


@pytest.mark.parametrize("name", ["chatml", "llama3", "plain"])
def test_a_stated_format_becomes_a_template_that_transformers_follows(name, tmp_path):
    published(tmp_path / "t", None)
    talks = list(conversations())
    path = write_talks(tmp_path / "a.jsonl", talks)
    options = ["tokenizer=pretrained", f"tokenizer.path={tmp_path / 't'}", f"chat_format={name}"]
    prepare(tmp_path, {"chat": {"path": str(path)}}, *options)
    lines = kiln("tokenizer", "encode", tmp_path / "shards", path, "--chat").splitlines()
    theirs = AutoTokenizer.from_pretrained(tmp_path / "shards")
    assert list(map(ids_of, lines)) == theirs.apply_chat_template(talks, return_dict=False)


WRITERS = [
    {},
    {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True},
    {"compression": "gzip", "data_page_version": "2.0", "row_group_size": 7},
    {
        "compression": "none",
        "data_page_size": 64,
        "write_batch_size": 3,
        "dictionary_pagesize_limit": 200,
    },
    {"compression": "zstd", "data_page_version": "2.0", "use_compliant_nested_type": False},
]


@pytest.mark.parametrize("options", WRITERS, ids=str)
def test_parquet_text_is_read_with_its_nulls(options, tmp_path):
    rows = [None if i % 5 == 2 else f"row {i % 40} é" * (i % 4) for i in range(300)]
    table = pa.table({"id": range(300), "text": rows, "tags": [[1.5, None]] * 300})
    pq.write_table(table, path := tmp_path / "a.parquet", **options)
    got = prepare(tmp_path, {"text": {"path": str(path)}}, "tokenizer=bytes")
    assert got.tolist() == [token for row in rows if row for token in [*row.encode(), 256]]


@pytest.mark.parametrize("options", WRITERS, ids=str)
def test_parquet_conversations_are_those_of_json_lines(options, tmp_path):
    published(tmp_path / "t", CHATML)
    talks = list(conversations())
    extra = [
        [m | {"seen": [True, None][: i % 3] if i else None, "turn": i} for i, m in enumerate(talk)]
        for talk in talks
    ]
    pq.write_table(pa.table({"messages": extra}), path := tmp_path / "a.parquet", **options)
    paths = [path, write_talks(tmp_path / "a.jsonl", talks)]
    got, want = (kiln("tokenizer", "encode", tmp_path / "t", each, "--chat") for each in paths)
    assert got == want


def test_a_damaged_parquet_file_is_refused_or_read_and_never_a_crash(tmp_path):
    published(tmp_path / "t", CHATML)
    path, draw = tmp_path / "a.parquet", random.Random(0)
    pq.write_table(
        pa.table({"messages": list(conversations(4))}), path, compression="none", store_schema=False
    )
    whole, refusals = path.read_bytes(), []
    for _ in range(150):
        at = draw.randrange(4, len(whole))
        path.write_bytes(whole[:at] + draw.randbytes(1) + whole[at + 1 :])
        try:
            kiln("tokenizer", "encode", tmp_path / "t", path, "--chat")
        except RuntimeError as error:
            refusals.append(str(error))
    assert refusals
    assert [text for text in refusals if "exit 3" not in text or "a.parquet" not in text] == []


def test_what_the_parquet_reader_lacks_is_named(tmp_path):
    pq.write_table(pa.table({"text": ["a"]}), path := tmp_path / "a.parquet", compression="brotli")
    with pytest.raises(RuntimeError, match=r"a\.parquet, row 1: column text: .*brotli"):
        prepare(tmp_path, {"text": {"path": str(path)}}, "tokenizer=bytes")


def test_a_named_set_is_downloaded_once_to_where_the_hubs_own_client_finds_it(
    tmp_path, monkeypatch
):
    served = tmp_path / "hub/datasets/openai/gsm8k/resolve"
    commit, asked = "1" * 40, []
    (served / "main/main").mkdir(parents=True)
    (served / commit).symlink_to("main")
    for split, count in [("train", 9), ("test", 4)]:
        table = pa.table({"question": ["1 + 1?"] * count, "answer": ["#### 2"] * count})
        pq.write_table(table, served / f"main/main/{split}-00000-of-00001.parquet")

    class Hub(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            asked.append(self.path)
            body = Path(self.translate_path(self.path)).read_bytes()
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            super().end_headers()

    handler = functools.partial(Hub, directory=tmp_path / "hub")
    config = {"task": "language_model", "tokenizer": "bytes", "chat_format": "plain"}
    path = write(tmp_path / "e.yaml", json.dumps(config | {"dataset": "gsm8k"}))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "kept"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        first = kiln("data", "prepare", path, "--json")
        asked.clear()
        assert (kiln("data", "prepare", path, "--json"), asked) == (first, [])
        server.shutdown()
    assert [split["conversations"] for split in json.loads(first)["splits"]] == [9, 4]
    name, cache = "main/test-00000-of-00001.parquet", tmp_path / "kept"
    assert try_to_load_from_cache("openai/gsm8k", name, cache, repo_type="dataset")
