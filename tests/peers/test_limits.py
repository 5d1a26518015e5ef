"""Gives each reader the fuzzers' seeds, and inputs past the limits of docs/limits.md."""

import gzip
import io
import json
import resource
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import kiln_path

sys.path.append(str(Path(__file__).parents[1] / "fuzz"))
import seeds

REPLAY = Path(kiln_path()).parent / "tests/replay"
MIB = 1 << 20


def replay(folder: Path, target: str, *files: Path) -> subprocess.CompletedProcess:
    """With little memory and time."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [REPLAY, target, *files]
    return subprocess.run(command, cwd=folder, preexec_fn=limit, capture_output=True, text=True)


def test_each_fuzzer_takes_all_of_its_seeds(tmp_path):
    seeds.write_all(tmp_path / "seeds")
    targets = [path.stem for path in (seeds.ROOT / "tests/fuzz/targets").glob("*.c")]
    results = [replay(tmp_path, name, *(tmp_path / "seeds" / name).iterdir()) for name in targets]
    assert [done.stdout + done.stderr for done in results if done.returncode] == []


def workbook(sheet: bytes) -> bytes:
    link = '<Relationships><Relationship Id="a" Type="{}" Target="{}"/></Relationships>'
    parts = {
        "_rels/.rels": link.format("officeDocument", "book"),
        "_rels/book.rels": link.format("worksheet", "sheet"),
        "book": '<workbook><sheet name="a" id="a"/></workbook>',
        "sheet": sheet,
    }
    return seeds.zipped(parts)


def tokenizer(**parts) -> bytes:
    definition = {"model": {"vocab": {"a": 0}, "merges": []}} | parts
    return seeds.joined({"definition": json.dumps(definition)})


def parquet_with(footer: bytes) -> bytes:
    return b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"


def parquet_of(column: pa.Array, **options) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table({"a": column}), file, write_statistics=False, **options)
    return file.getvalue()


def parquet_with_negative_page() -> bytes:
    """The page's count of values is 100,000 - 2**32, whose lower half is more than a batch."""
    file = parquet_of(pa.array([1, None, 2]), use_dictionary=False, compression="none")
    zigzag = 2 * ((1 << 32) - 100_000) - 1
    varint = bytes(zigzag >> 7 * i & 127 | 128 * (i < 4) for i in range(5))
    assert b"\x2c\x15\x06" in file
    return file.replace(b"\x2c\x15\x06", b"\x2c\x15" + varint, 1)


def zstd(content: bytes) -> bytes:
    return pa.compress(content, "zstd", asbytes=True)


def overstated_zip() -> bytes:
    archive = bytearray(seeds.zipped({"a.npy": "a"}, zipfile.ZIP_DEFLATED))
    for at in 22, archive.index(b"PK\1\2") + 24:
        archive[at : at + 4] = struct.pack("<I", 1 << 31)
    return bytes(archive)


def long_record() -> bytes:
    return gzip.compress(b'{"a": "') + gzip.compress(b"a" * MIB) * 300


def one_row_of(count: int, item: pa.Scalar) -> pa.Array:
    return pa.ListArray.from_arrays([0, count], pa.repeat(item, count))


def onnx_model(body: str) -> bytes:
    return seeds.onnx_seeds.model(body).SerializeToString()


DEEP_FILTER = "f = ConstantOfShape((1, 1, 2000, 1, 1)) y = Conv(f, f)"
LONG_RESIZE = 'f = ConstantOfShape((8000)) y = Resize<mode="cubic">(f, , , (8001)) '
WIDE_POOL = "y = MaxPool<kernel_shape=[1000,1], pads=[999,0,0,0]>(x) "
LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
MARKS = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "a"}}] * 1000,
    "special_tokens": {"a": {"ids": [0] * 1000}},
}

# The target, the words of its refusal, and the input.
EXCESSES = [
    ("interpolation", "200000 values", lambda: LAUGHS),
    ("interpolation", "64 levels", lambda: "[" * 10000),
    ("interpolation", "1024 bytes", lambda: f"? {'k' * MIB}\n: [{'1,' * 100000}]"),
    ("interpolation", "16.0 MiB", lambda: "a" * 17 * MIB),
    ("overrides", "64 levels", lambda: "+a=" + "[" * 10000),
    ("overrides", "10000", lambda: "+a=range(1000000000)"),
    ("expressions", "10000", lambda: "x" + "+x" * 10000),
    ("archives", "unpacks to more than", lambda: gzip.compress(bytes(MIB)) * 65),
    ("archives", "more than there is", lambda: gzip.compress(bytes(MIB)) * 4000),
    ("npy", "unpacks to more than", overstated_zip),
    ("records", "unpacks to more than", lambda: zstd(b'{"a": "' + b"a" * MIB + b'"}\n') * 70),
    ("records", "longer than 256", long_record),
    ("records", "more than there is", lambda: '{"a": [' + "0," * 9 * MIB),
    ("safetensors", "8388608 values", lambda: seeds.joined({"a": "{" + "[]," * 5 * MIB, "b": ""})),
    (
        "checkpoints",
        "more than there is",
        lambda: seeds.joined({"manifest.json": "[" + "{}," * 3 * MIB}),
    ),
    ("csv", "65536 columns", lambda: "a," * 70000),
    ("csv", "nearly all of its", lambda: "a," * 2000 + "\n1" * 20000),
    ("csv", "32 deep", lambda: '{"a":' * 10000),
    ("csv", "1000 bytes", lambda: json.dumps({"k" * MIB: {str(i): 1 for i in range(10000)}})),
    ("xlsx", "256 deep", lambda: workbook(b"<a>" * 4 * MIB)),
    ("xlsx", "a tag is longer", lambda: workbook(b'<a b="' + b"c" * 9 * MIB)),
    (
        "parquet",
        "more than there is",
        lambda: parquet_with(b"\x29\xf3\x80\x80\x80\x08" + bytes(16 * MIB)),
    ),
    (
        "parquet",
        "33554432 values",
        lambda: parquet_with(b"\x29\xf3\x81\x80\x80\x10" + bytes(33 * MIB)),
    ),
    ("parquet", "8388608 values", lambda: parquet_of(one_row_of(9 * MIB, pa.scalar(True)))),
    (
        "parquet",
        "unpacks to more than",
        lambda: parquet_of(pa.array(["a" * 65 * MIB]), compression="zstd"),
    ),
    ("parquet", "a page is damaged", parquet_with_negative_page),
    ("tokenizers", "ids without a token", lambda: tokenizer(added_tokens=[{"id": 1 << 23}])),
    (
        "tokenizers",
        "in an added token",
        lambda: tokenizer(added_tokens=[{"id": 1, "content": "a" * 2000}]),
    ),
    ("tokenizers", "before or after a text", lambda: tokenizer(post_processor=MARKS)),
    (
        "tokenizers",
        "32 pre-tokenizers",
        lambda: tokenizer(
            pre_tokenizer={"type": "Sequence", "pretokenizers": [{"type": "Digits"}] * 99}
        ),
    ),
    ("pickles", "5 million", lambda: seeds.joined({"a/data.pkl": b"\x80\2" + b"(1" * 3 * MIB})),
    ("onnx", "window is too large", lambda: onnx_model(DEEP_FILTER)),
    ("onnx", "1000000 ops", lambda: onnx_model(WIDE_POOL * 300)),
    ("onnx", "too large for the memory", lambda: onnx_model(LONG_RESIZE * 99)),
    ("onnx", "4 million parts", lambda: b"\x42\0" * 5 * MIB),
]


@pytest.mark.parametrize("target, words, make", EXCESSES, ids=[f"{a} {b}" for a, b, _ in EXCESSES])
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, target, words, make):
    (tmp_path / "input").write_bytes(seeds.as_bytes(make()))
    done = replay(tmp_path, target, tmp_path / "input")
    assert done.returncode == 1, done.stderr
    assert words in done.stdout
