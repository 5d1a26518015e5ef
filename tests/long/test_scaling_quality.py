"""Ten times the input costs a reader about ten times the instructions, as valgrind counts them."""

import io
import json
import re
import subprocess
import tarfile

import numpy as np
import pyarrow as pa
import pytest
import safetensors.numpy
import torch

from test_limits import REPLAY, pq, seeds, tokenizer, workbook


def each(count: int, pattern: str, separator: str = "") -> str:
    return separator.join(pattern.replace("#", str(i)) for i in range(count))


def arrays(count: int) -> dict[str, np.ndarray]:
    return {f"layer{i}": np.ones(1, "f") for i in range(count)}


def linked_tar(count: int) -> bytes:
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for i in range(count):
            entry = tarfile.TarInfo(f"file{i}")
            entry.type, entry.linkname = tarfile.LNKTYPE if i else tarfile.REGTYPE, "file0"
            tar.addfile(entry)
    return file.getvalue()


def parquet(columns: dict, **options) -> bytes:
    return seeds.written(lambda file: pq.write_table(pa.table(columns), file, **options))


def added_tokens(count: int) -> bytes:
    added = [{"id": i + 1, "content": f"<{i}>"} for i in range(count)]
    return tokenizer(added_tokens=added) + seeds.joined({"text": each(count, "<#>")})


def merges(count: int) -> bytes:
    vocabulary = {f"a{i}": 2 * i + 1 for i in range(count)} | {
        str(i): 2 * i + 2 for i in range(count)
    }
    model = {"vocab": vocabulary | {"a": 0}, "merges": [f"a {i}" for i in range(count)]}
    return tokenizer(model=model, pre_tokenizer={"type": "ByteLevel"})


def layers(count: int) -> bytes:
    body = " ".join(f"v{i + 1} = Add(v{i}, w4)" for i in range(count))
    model = seeds.onnx_seeds.model(f"v0 = Relu(x) {body} y = Relu(v{count})")
    return model.SerializeToString()


def state_dict(count: int) -> bytes:
    weights = {name: torch.from_numpy(array) for name, array in arrays(count).items()}
    return seeds.written(lambda file: torch.save(weights, file))


def sheet(rows: int, columns: int) -> bytes:
    row = "<row>" + each(columns, "<c><v>#</v></c>") + "</row>"
    return workbook(f"<a><sheetData>{row * rows}</sheetData></a>".encode())


# The target, what there are many of, the larger count, and the input.
SERIES = [
    ("interpolation", "items", 20000, lambda n: f"a: 1\nb:\n{each(n, '- ${a}', chr(10))}"),
    ("interpolation", "keys", 4000, lambda n: each(n, "key#: 1\n")),
    ("interpolation", "references", 2000, lambda n: each(n, "key#: 1\nto#: ${key#}\n")),
    ("overrides", "overrides", 2000, lambda n: each(n, "+key#=1", "\n")),
    ("expressions", "terms", 3000, lambda n: each(n, "x", "+")),
    ("archives", "links", 4000, linked_tar),
    ("npy", "arrays", 4000, lambda n: seeds.written(np.savez, **arrays(n))),
    ("safetensors", "tensors", 4000, lambda n: safetensors.numpy.save(arrays(n))),
    ("pickles", "tensors", 4000, state_dict),
    ("csv", "rows", 10000, lambda n: "a,y\n" + each(n, "text#,#\n")),
    ("csv", "columns", 3000, lambda n: each(n, "name#", ",") + "\n" + each(n, "#.5", ",")),
    ("csv", "equal names", 3000, lambda n: each(n, "name", ",") + "\n" + each(n, "1", ",")),
    ("csv", "keys", 3000, lambda n: json.dumps({f"key{i}": 1 for i in range(n)})),
    ("xlsx", "rows", 5000, lambda n: sheet(n, 2)),
    ("xlsx", "columns", 3000, lambda n: sheet(3, n)),
    ("parquet", "columns", 2000, lambda n: parquet({f"name{i}": [1] for i in range(n)})),
    ("parquet", "groups", 2000, lambda n: parquet({"a": range(n)}, row_group_size=1)),
    ("records", "records", 10000, lambda n: f"[{each(n, '{}', ',')}]"),
    ("tokenizers", "added tokens", 5000, added_tokens),
    ("tokenizers", "merges", 5000, merges),
    ("onnx", "nodes", 4000, layers),
    ("journal", "rows", 5000, lambda n: seeds.joined({"metrics.jsonl": '{"step": 9}\n' * n})),
]


def instructions(folder, target: str, content: bytes | str) -> int:
    (folder / "input").write_bytes(seeds.as_bytes(content))
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
    done = subprocess.run(
        [*valgrind, REPLAY, target, "input"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    return int(re.search(r"I +refs: +([\d,]+)", done.stderr)[1].replace(",", ""))


@pytest.mark.parametrize(
    "target, things, count, make", SERIES, ids=[f"{a} {b}" for a, b, *_ in SERIES]
)
def test_the_cost_grows_as_the_input_does(tmp_path, target, things, count, make):
    least, small, large = (instructions(tmp_path, target, make(n)) for n in (2, count // 10, count))
    growth = (large - least) / (small - least)
    print(f"{target}, {count} {things}: {growth:.1f} times the cost of a tenth")
    assert growth < 15
