"""Writes each fuzzer's seeds and its dictionary: seeds.py FOLDER. Every seed is a sound input."""

import datetime
import decimal
import gzip
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_seeds
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.torch
import torch

ROOT = Path(__file__).parents[2]
Seeds = Iterator[bytes | str]


def joined(files: dict[str, bytes | str]) -> bytes:
    """Several files as one input: see fuzzer.h."""
    return b"".join(f"\n@@{name}\n".encode() + as_bytes(content) for name, content in files.items())


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def written(write, *arguments, **options) -> bytes:
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def entries(archive: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(files: dict[str, bytes | str], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def archives() -> Seeds:
    idx = b"\0\0\x0b\2" + struct.pack(">II", 2, 3) + bytes(12)
    yield from (idx, gzip.compress(idx), zipped({"./a/b.txt": "text " * 9, "c\\d": "", "e/": ""}))
    for form in tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT:
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w", format=form) as tar:
            entry, link = tarfile.TarInfo("a/" * 60 + "b"), tarfile.TarInfo("c")
            entry.size, link.type, link.linkname = 3, tarfile.LNKTYPE, "d"
            tar.addfile(entry, io.BytesIO(b"abc"))
            tar.addfile(tarfile.TarInfo("d"))
            tar.addfile(link)
        yield from (file.getvalue()[:4096], gzip.compress(file.getvalue()))


def trained(dataset: str, rest: str) -> dict[str, bytes]:
    """The entries of the checkpoint that kiln writes after one step."""
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"2024-01-{i + 1:02},{i * 7 % 5},{'ab'[i % 2]},{i}\n" for i in range(30))
        Path(folder, "t.csv").write_text("day,x,kind,y\n" + "".join(rows))
        Path(folder, "t.txt").write_text("abc " * 100)
        pictures = np.arange(96, dtype=np.uint8).reshape(8, 3, 2, 2)
        np.savez(Path(folder, "t.npz"), input=pictures, target=np.arange(8) % 2)
        config = (
            f"dataset: {dataset}\nmax_steps: 1\nbatch_size: 2\nthreads: 1\nrun_dir: run\n{rest}"
        )
        Path(folder, "t.yaml").write_text(config)
        kiln = os.path.abspath(os.environ.get("KILN", ROOT / "build/kiln"))
        private = os.environ | {"KILN_DATA": folder, "XDG_STATE_HOME": folder}
        subprocess.run(
            [kiln, "train", "t.yaml"], cwd=folder, env=private, check=True, capture_output=True
        )
        return entries(Path(folder, "run/checkpoints/last.ckpt").read_bytes())


def tiny_checkpoints() -> list[dict[str, bytes]]:
    linear = "model: {sequential: {layers: [flatten, linear]}}\ntask: classification"
    return [
        trained("{arrays: {train: t.npz}}", linear),
        trained("{table: {path: t.csv, target: kind}}", linear),
        trained(
            "{time_series: {path: t.csv, target: y, features: [x], input_length: 2, horizon: 1}}",
            "model: linear_forecaster\ntask: regression",
        ),
        trained(
            "{text: {path: t.txt, max_length: 2}}",
            "model: {gpt2: {n_layer: 1, n_head: 1, n_embd: 1}}\ntask: language_model\n"
            "tokenizer: characters",
        ),
    ]


def csv() -> Seeds:
    yield 'x,y,note\n1,2.5,"a, ""b""\nc"\n3,NA,007\n-1e3,$1.50,true\nTotal,4,\n'
    yield (
        "\ufeffsep=;\r\nSales 2024\r\n\r\nday;y;y\r\n31.01.2024;1.234,5;(12)\r\n"
        "01.02.2024;5%;12-\r\n"
    )
    yield (
        "a\ty\n2024-01-31T12:00:00.5+01:00\t1/31/24 1:30 PM\n2024-W05\t31 Jan 2024\n"
        "2024Q1\tJan-24\n"
    )
    yield from ("# x y z\n1 2 3\n4 5 6\n", '"a" "y"\n"1" 2 3\n"2" 4 5\n', b"a|y\n\xe9|202401\n")
    yield from ("a,y\né,20240131\n".encode("utf-16"), zipped({"t.csv": "a,y\n1,2\n"}))
    yield '{"a": {"b": 1, "c": [1, "]"]}, "y": "\\u00e9"}\n{"y": NaN, "z": 12345678901234567890}\n'
    yield '[{"y": true, "b": null}, {"y": -Infinity, "b": "2024-01-31"}]'


def expressions() -> Seeds:
    yield "mean((pred - one_hot(target, 3)) ** 2 * input/mask, dim=1) + cross_entropy(pred, target)"
    yield "where(x > 0, torch.clamp(x, min=-1, max=2), F.softmax(x, dim=-1))[:, 1:, 0] // 2 % 3"
    yield "x[:, -1] if step < 10 and not 0 < pi <= 4 else x[:, 0] / size(x, 1)"
    yield "sum(x, dim=[1, 2], keepdim=True) + logsumexp(x, 1)[:, :2][:, 1] * norm(model/w)"
    yield "argmax(x, dim=2) + max(pred, -pred) * std(x, dim=2) + var(x) + log1p(abs(pred)) ** 0.5"


def interpolation() -> Seeds:
    yield (
        "a: {b: [1, 2.5, null], c: '${.b[1]}', d: 'x${a.b.0}y'}\ne: ${a.${f}}\nf: c\ng: ???\n"
        "h: \\${a}\n"
    )
    yield (
        "a: &x {b: 0x1f, 1: .inf, true: ~}\nc: {<<: *x, d: !!str 1}\ne: |\n  text\n"
        'f: "\\u00e9\\n"\n'
    )
    yield "a: ${oc.select:b.c,{d:[1,'e']}}\nb: ${oc.create:{c:1}}\nc: ${oc.decode:'[1,${b.c}]'}\n"
    yield (
        "a: ${oc.env:NO_SUCH,1}\nb: {c: 1}\nd: ${oc.dict.keys:b}\ne: ${oc.dict.values:b}\n"
        "f: ${now:%Y-%m}\n"
    )
    yield (
        "a: 3\nb: ${eval:'max(2 ** ${a} // 3, 7 % 2) if 1 < 2 <= 3 and not 0 else round(1.5, 1)'}\n"
    )
    yield "a: ${eval:'[1, 2] * 2 + [int(sqrt(abs(-4))), min(1, 2)]'}\nb: ${oc.deprecated:a}\n"


def journal() -> Seeds:
    rows = [
        {"step": i, "epoch": 0, "time": i / 2, "val/loss": 1 / i, "lr": None} for i in (1, 2, 3)
    ]
    spread = {"count": 64, "min": 0, "max": 1, "sum": 9, "sum_of_squares": 4, "counts": [1] * 64}
    records = [
        {"step": 1, "kind": "start", "date": 1e9, "format_version": 1},
        {"step": 1, "kind": "image", "key": "a", "file": "samples/a", "height": 2, "width": 2},
        {"step": 2, "kind": "histogram", "key": "h", **spread},
        {"step": 2, "kind": "note", "text": "a"},
        {"step": 3, "kind": "system", "system/cpu_percent": 1},
    ]
    for some in records, records[3:]:
        lines = ["".join(json.dumps(line) + "\n" for line in each) for each in (rows, some)]
        yield joined({"metrics.jsonl": lines[0], "records.jsonl": lines[1], "summary.json": "{}"})


def message(kind: int, body: bytes | str, fields: int = 0, count: int = 0) -> bytes:
    return struct.pack("<8sII16sIIQ", b"kilndata", 1, kind, b"a" * 16, 0, fields, count) + as_bytes(
        body
    )


def messages(checkpoints: list[dict[str, bytes]]) -> Seeds:
    yield from (message(0, b""), message(1, bytes(32), 3, 2), message(2, bytes(16), 1, 1))
    yield from (message(4, bytes(32), 3, 2), message(5, "a.npz: é"), message(6, "no\0try again"))
    for files in checkpoints:
        signature = json.loads(files["assets/signature.json"])
        definition = files.get("assets/tokenizer.json")
        is_image = signature["fields"][0]["image"]
        needs = {"signed_pixels": False, "ignores_label": True, "ignored_label": 255, "targets": 0}
        description = {
            "signature": signature,
            "tokenizer": definition and {"definition": definition.decode(), "config": {}},
            "counts": [8, 0, 1],
            "fingerprint": "ab",
            "balanced": False,
            "augmentations": ["{_target_: random_horizontal_flip, p: 0.5}"] * is_image,
            "outside_label": 0,
            "needs": needs | {"keys": ["input/a"]},
            "would_inherit": False,
            "reading": "{decimal: comma, missing_values: [a]}",
        }
        yield message(3, json.dumps(description))


def npy() -> Seeds:
    grid = np.arange(6).reshape(2, 3)
    for array in grid.astype("<f2"), np.asfortranarray(grid.astype(">i4")), np.bool_(1), grid[:0]:
        yield written(np.save, array)
    archive = written(np.savez_compressed, input=grid, target=grid[0])
    yield from (archive, joined(entries(archive)))


def overrides() -> Seeds:
    yield "lr=1e-3\n+a.b=[1,{c:'d e'},null]\n++list.1.b=${lr}\n~alias\nmodel=linear"
    yield "size=large\n+size@other=small\noptimizer=adam\noptimizer.eps=0.1"
    yield (
        "lr=range(0,1,0.25)\n+a=sort(choice(3,1),reverse=true)\n+b=shuffle(1,2)\n"
        "size=glob(*,exclude=l*)"
    )
    yield "+a=int(range(1,3))\n+b=tag(x,str(1,2))\n+c=bool('true')\n+d=\\ a\\,b\n~size"
    yield "hydra.run.dir=a/${hydra.job.override_dirname}\n+a=${hydra:job.name}\n+alias.1.c=float(1)"


def parquet() -> Seeds:
    moment = datetime.datetime(2024, 1, 31, 12)
    plain = pa.table({"y": [1, None, 3], "text": ["ab", "abc", None]})
    others = [
        {
            "a": [[1, 2], [], None],
            "b": [{"c": 1.5, "d": [{"e": True}]}, None, {"c": None, "d": []}],
        },
        {"a": [moment], "b": [moment.date()], "c": [moment.time()], "d": [decimal.Decimal("1.5")]},
        {"a": np.float16([1]), "b": np.uint64([2]), "c": np.float32([3]), "d": [False]},
    ]
    cases = [(pa.table(columns), {}) for columns in others]
    cases += [(pa.table({"a": [moment]}), {"use_deprecated_int96_timestamps": True})]
    cases += [
        (plain, {"compression": name, "row_group_size": 2}) for name in ("snappy", "gzip", "zstd")
    ]
    for y, text in (
        ("DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"),
        ("BYTE_STREAM_SPLIT", "DELTA_LENGTH_BYTE_ARRAY"),
    ):
        encodings = {"use_dictionary": False, "column_encoding": {"y": y, "text": text}}
        cases.append((plain, encodings | {"data_page_version": "2.0"}))
    lean = {"compression": "none", "write_statistics": False, "store_schema": False}
    for table, options in cases:
        yield written(
            lambda file, table, **each: pq.write_table(table, file, **each), table, **lean | options
        )


def pickles() -> Seeds:
    grid = torch.arange(6.0).reshape(2, 3)
    views = {
        "a": grid.T,
        "b": grid[1, ::2],
        "c": torch.nn.Parameter(grid.half()),
        "d": grid[:0].long(),
    }
    nested = {"state_dict": views, "optimizer": {"state": {0: [grid, 1.5, None, (2**70,)]}}}
    for saved in views, nested, torch.nn.Sequential(torch.nn.Linear(1, 2)):
        for options in {}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": False}:
            file = written(
                lambda file, saved, **each: torch.save(saved, file, **each), saved, **options
            )
            yield joined(entries(file)) if file.startswith(b"PK") else file


def records() -> Seeds:
    lines = b'\xef\xbb\xbf{"a": [1, {"b": "\\u00e9"}]}\r\n\n{"a": 12345678901234567890}'
    yield from (lines, b' [{"a": 1} , {"a": null}]\n', gzip.compress(lines))
    yield pa.compress(lines, "zstd", asbytes=True)


def tensors() -> Seeds:
    arrays = {"a": torch.ones(2, 3), "b": torch.ones(0), "c": torch.ones(()).bfloat16()}
    file = safetensors.torch.save(arrays, {"format": "pt"})
    end = 8 + int.from_bytes(file[:8], "little")
    yield from (file, joined({"header": file[8:end], "data": file[end:]}))


TEMPLATES = [
    "{% for m in messages %}{{ '<s>' + m['role'] + m.content | trim + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant{% endif %}",
    "{# a #}{%- set ns = namespace(n=0) -%}{{ bos_token }}{%- for m in messages[0:] -%}"
    "{% set ns.n = loop.index0 % 2 + messages | length %}"
    "{% if m.role == 'user' and not loop.last or 0 > 1 and tools is defined %}"
    "{{ 'user' ~ m.content.strip() ~ eos_token }}"
    "{% elif m.role in ['assistant'] %}{{ m.content.strip() if "
    "m.content is string else m | tojson }}"
    "{{ eos_token }}{% else %}user{{ m.content.strip() ~ eos_token }}{% endif %}{% endfor %}",
]


def tokenizers() -> Seeds:
    letters = {letter: i for i, letter in enumerate("abeinrstuy1mĠ")}
    added = [
        {"id": 20, "content": "<s>", "special": True},
        {"id": 21, "content": "</s>", "special": True},
    ]
    split = {"type": "Split", "pattern": {"Regex": " ?\\p{L}+|\\s"}, "behavior": "Isolated"}
    steps = [split, {"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
    parts = [{"SpecialToken": {"id": "a"}}, {"Sequence": {"id": "A"}}]
    definition = {
        "added_tokens": [*added, {"id": 22, "content": "it"}],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": parts,
            "special_tokens": {"a": {"ids": [20]}},
        },
        "model": {"vocab": letters | {"ab": 15, "Ġab": 16}, "merges": ["a b", ["Ġ", "ab"]]},
    }
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "kiln_stop_tokens": [21]}
    files = {
        "definition": json.dumps(definition),
        "config": json.dumps(config),
        "text": "it ab11 abab",
    }
    yield from (joined(files | {"template": template}) for template in TEMPLATES)
    yield joined(
        {"definition": json.dumps({"model": {"vocab": letters, "merges": []}}), "text": "ab"}
    )


def xlsx() -> Seeds:
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("data")
    moment = datetime.datetime(2024, 1, 31, 12)
    for row in (
        ["a", "y", "c"],
        ["_x000D_b", 1.5, moment],
        [None, True, moment.date()],
        ["=B2", 2, moment],
    ):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    parts = {
        name: part
        for name, part in entries(written(book.save)).items()
        if not re.search(r"theme|docProps|\[", name)
    }
    yield from (joined(parts), zipped(parts))
    inline = (
        b'<c t="inlineStr"><is><r><t>a</t></r><rPh><t>b</t></rPh></is></c>'
        b'<c t="d"><v>2024-01-31</v></c></row>'
    )
    yield joined({name: part.replace(b"</row>", inline) for name, part in parts.items()})


def dictionary(*patterns: str) -> str:
    """The short strings in a reader's sources are the words of its format."""
    text = "".join(
        path.read_text() for each in patterns for path in sorted(ROOT.glob(f"core/{each}.c"))
    )
    strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"', text)
    words = {
        word
        for word in strings
        if re.fullmatch(r"[!#$&-\[\]-~]{2,24}", word) and "core/" not in word
    }
    numbers = {
        "2147483648",
        "4294967296",
        "9223372036854775807",
        "-9223372036854775808",
        "1e308",
        "1e-320",
    }
    return "".join(f'"{word}"\n' for word in sorted(words | numbers))


def write_all(folder: Path) -> None:
    checkpoints = tiny_checkpoints()
    signatures = (
        "data/signature",
        "data/series/layout",
        "formats/table/encoding",
        "formats/image/frame",
    )
    targets = {
        "archives": (archives(), ["formats/tar"]),
        "checkpoints": (map(joined, checkpoints), ["train/checkpoint", *signatures]),
        "csv": (csv(), ["formats/table/*"]),
        "expressions": (expressions(), ["config/formula", "nn/formula/*"]),
        "interpolation": (interpolation(), ["config/*"]),
        "journal": (journal(), ["train/journal/*", "train/summary", "train/recipe"]),
        "messages": (messages(checkpoints), ["data/remote/*", "data/transforms/*", *signatures]),
        "npy": (npy(), ["formats/npy"]),
        "onnx": (onnx_seeds.models(), ["onnx/import/*"]),
        "overrides": (overrides(), ["config/*"]),
        "parquet": (parquet(), ["formats/parquet/*"]),
        "pickles": (pickles(), ["formats/torch/*"]),
        "records": (records(), ["formats/records"]),
        "safetensors": (tensors(), ["formats/safetensors"]),
        "tokenizers": (tokenizers(), ["text/*"]),
        "xlsx": (xlsx(), ["formats/table/xlsx", "formats/table/workbook"]),
    }
    for name, (seeds, sources) in targets.items():
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
        (folder / f"{name}.dict").write_text(dictionary(*sources))
        for index, seed in enumerate(seeds):
            (folder / name / str(index)).write_bytes(as_bytes(seed))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
