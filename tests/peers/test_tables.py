"""Holds tables to the programs that write and read them: pandas, openpyxl, xlsxwriter, pyarrow."""

import datetime
import decimal
import io
import json
import subprocess
import zipfile

import numpy as np
import onnx
import onnxruntime
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from harness import kiln, kiln_path


def houses(count=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.normal(1500, 400, count),
            "rooms": random.integers(1, 7, count),
            "town": random.choice(["Köln", 'Old "Town"', "a;b,c", "two\nlines", "=1+1"], count),
            "code": random.choice(["007", "7", "null", "x"], count),
            "garden": random.random(count) < 0.5,
            "sold": pd.Timestamp("1968-01-01")
            + pd.to_timedelta(random.integers(0, 10**8, count), unit="s"),
        }
    )
    frame["price"] = (200 * frame.area + 9000 * frame.rooms - 5e4 * frame.garden).round(2)
    frame.loc[3::11, "area"] = np.nan
    frame.loc[5::13, "town"] = None
    frame.loc[7::17, "sold"] = pd.NaT
    return frame


def train(folder, path, *overrides):
    settings = [f"dataset.path={path}", "dataset.target=price", "num_epochs=1", "threads=1"]
    kiln("train", "tabular/housing", *settings, f"run_dir={folder}", *overrides)
    return folder


def weights(run):
    with zipfile.ZipFile(run / "checkpoints/last.ckpt") as checkpoint:
        return checkpoint.read("model.safetensors")


def fails(*arguments):
    done = subprocess.run([kiln_path(), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    houses().to_csv(folder / "houses.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        return train(folder / "run", folder / "houses.csv")


def csv(**options):
    return lambda frame, path: frame.to_csv(path, **{"index": False} | options)


def with_titles(frame, path):
    head, tail = frame[:9].to_csv(index=False), frame[9:].to_csv(index=False, header=False)
    path.write_text(f"Sales, 1968,,,,,\n\n{head},,,,,,\n\n{tail}\n\n")


def rows_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def with_openpyxl(frame, path):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for row in (["Column", "Meaning"], ["price", "in euros"], ["area", "in square feet"]):
        book.active.append(row)
    sheet = book.create_sheet("Data")
    sheet["B1"] = "Sales"
    sheet.merge_cells("B1:E1")
    for r, row in enumerate(rows_of(frame)):
        for c, value in enumerate(row):
            cell = sheet.cell(r + 3 + (r > 9), c + 2, value)
            if value == "Köln":
                cell.value = CellRichText("K", TextBlock(InlineFont(b=True), "öln"))
            elif isinstance(value, str):
                cell.data_type = "s"
            elif isinstance(value, float):
                cell.number_format = '#,##0.00 "days";[Red]-0.0\\m'
    for r in range(4, 12):
        if sheet.cell(r, 6).value == sheet.cell(r + 1, 6).value:
            sheet.merge_cells(f"F{r}:F{r + 1}")
    assert len(sheet.merged_cells.ranges) > 1
    sheet["K5"] = "a note beside the table"
    book.save(path)


def with_formulas(frame, path):
    options = {"constant_memory": True, "default_date_format": "d mmm yyyy h:mm"}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        for r, row in enumerate(rows_of(frame)):
            for c, value in enumerate(row):
                if isinstance(value, datetime.datetime):
                    sheet.write(r, c, value)
                elif value in ("007", "7"):
                    sheet.write_string(r, c, value)
                elif value is not None or c == 0:
                    sheet.write_formula(r, c, "=Z1", None, "#N/A" if value is None else value)


def with_json_module(frame, path):
    lines = (json.dumps(row, default=str) for row in frame.to_dict("records"))
    path.write_text("\r\n".join(lines).replace('"NaT"', "null"), encoding="utf-16")


def excel(engine, **options):
    def write(frame, path):
        with pd.ExcelWriter(path, engine=engine, engine_kwargs=options) as writer:
            frame.to_excel(writer)
            for row in writer.book.active if engine == "openpyxl" else []:
                row[3].data_type = "s"

    return write


def json_records(**options):
    return lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", double_precision=15, **options
    )


WRITERS = {
    "german.csv": csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", encoding="cp1252"),
    "unicode.txt": csv(sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "quoted.dat": csv(quoting=1, encoding="utf-8-sig", index=True),
    "american.csv.gz": csv(date_format="%m/%d/%Y %I:%M:%S %p"),
    "zipped.csv.zip": csv(sep="|"),
    "titles.csv": with_titles,
    "openpyxl.xlsx": excel("openpyxl"),
    "xlsxwriter.xlsx": excel("xlsxwriter", options={"strings_to_formulas": False}),
    "untidy.xlsx": with_openpyxl,
    "formulas.xlsx": with_formulas,
    "pandas.jsonl": json_records(lines=True),
    "array.json": json_records(indent=2),
    "python.jsonl": with_json_module,
    "snappy.parquet": lambda frame, path: frame.to_parquet(path),
    "plain.parquet": lambda frame, path: frame.to_parquet(
        path,
        compression="zstd",
        use_dictionary=False,
        data_page_version="2.0",
        row_group_size=50,
        use_deprecated_int96_timestamps=True,
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_of_a_table_trains_to_the_same_weights(run, tmp_path, name):
    WRITERS[name](houses(), tmp_path / name)
    assert weights(train(tmp_path / "run", tmp_path / name)) == weights(run)


def test_the_statistics_are_those_of_the_training_rows(tmp_path):
    frame = houses().assign(part=["val", "train", "train"] * 40)
    frame.loc[0, "town"] = "Elsewhere"
    frame.to_csv(tmp_path / "t.csv", index=False)
    run = train(tmp_path / "run", tmp_path / "t.csv", "dataset.split={column:part}")
    kiln("export", "onnx", run, "-o", tmp_path / "model.onnx")
    metadata = {
        entry.key: entry.value for entry in onnx.load(tmp_path / "model.onnx").metadata_props
    }
    saved = {c["name"]: c for key in ("columns", "targets") for c in json.loads(metadata[key])}
    training = frame[frame.part == "train"]
    for name in ("area", "rooms", "price"):
        assert saved[name]["mean"] == pytest.approx(training[name].mean(), rel=1e-6)
        assert saved[name]["std"] == pytest.approx(training[name].std(ddof=0), rel=1e-6)
    assert saved["town"]["categories"] == sorted(training.town.dropna().unique())

    rows = pd.read_csv(io.StringIO(kiln("predict", run, tmp_path / "t.csv")))
    errors = (rows.pred - rows.price)[rows.part == "val"]
    measured = json.loads(kiln("eval", run, "metrics={mae:{}}", "--json"))
    assert measured["val/rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
    assert measured["val/mae"] == pytest.approx(errors.abs().mean(), rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [[], ["dataset.target=[price,rooms]"], ["task=classification", "dataset.target=code"]],
)
def test_onnx_runtime_agrees_with_predict(tmp_path, settings):
    houses().to_parquet(tmp_path / "t.parquet")
    run = train(tmp_path / "run", tmp_path / "t.parquet", *settings)
    kiln("export", "onnx", run, "-o", tmp_path / "model.onnx", "export.preprocess=true")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    new = houses(17, seed=1)
    new.loc[0, "town"] = "Elsewhere"
    new.loc[1, "rooms"] = np.nan
    new[new.columns[::-1]].to_csv(tmp_path / "new.csv", index=False)
    kiln("predict", run, tmp_path / "new.csv", "-o", tmp_path / "out.npz")
    outputs = np.load(tmp_path / "out.npz")
    want = outputs["logits" if "logits" in outputs else "pred"]
    as_input = {
        "tensor(float)": lambda column: column.to_numpy(np.float32),
        "tensor(double)": lambda column: (column - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
        "tensor(string)": lambda column: column.fillna("").to_numpy(object),
    }
    for count in (1, 3, 17):
        feed = {i.name: as_input[i.type](new[i.name][:count]) for i in session.get_inputs()}
        got = session.run(["pred"], feed)[0]
        assert np.linalg.norm(got - want[:count]) <= 1e-4 * np.linalg.norm(want[:count])


def test_a_workbook_of_predictions_has_the_users_cells_with_their_types(run, tmp_path):
    frame = houses(20).assign(id="12345678901234567890", note="<&>\r_x0041_")
    frame.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    kiln("predict", run, tmp_path / "new.csv", "-o", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert not any(cell.data_type == "f" for row in sheet for cell in row)
    got = pd.DataFrame(list(sheet.values)[1:], columns=next(sheet.values))
    assert list(got) == [*frame, "pred"]
    for name in ("area", "rooms", "town", "code", "sold", "price", "id"):
        pd.testing.assert_series_equal(got[name], frame[name], check_dtype=False)
    assert openpyxl.utils.escape.unescape(got.note[0]) == frame.note[0]
    text = pd.read_csv(io.StringIO(kiln("predict", run, tmp_path / "new.csv")))
    assert np.allclose(got.pred, text.pred) and np.allclose(got.price, text.price)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_parquets_delta_and_split_encodings_keep_their_values(run, version, tmp_path):
    frame, random = houses(700), np.random.default_rng(1)
    frame["wide"] = random.integers(-(2**63), 2**63, 700)
    frame["narrow"] = random.integers(-(2**31), 2**31, 700).astype("int32")
    frame["split"] = frame.narrow
    encodings = dict.fromkeys(["rooms", "sold", "wide", "narrow"], "DELTA_BINARY_PACKED")
    encodings |= dict.fromkeys(["area", "split"], "BYTE_STREAM_SPLIT")
    encodings |= {"town": "DELTA_BYTE_ARRAY", "code": "DELTA_LENGTH_BYTE_ARRAY"}
    frame.to_parquet(tmp_path / "plain.parquet")
    frame.to_parquet(
        tmp_path / "t.parquet",
        use_dictionary=False,
        column_encoding=encodings,
        data_page_version=version,
        row_group_size=401,
    )
    got, want = (kiln("predict", run, tmp_path / name) for name in ("t.parquet", "plain.parquet"))
    assert got == want


def test_parquets_logical_types_keep_their_values(run, tmp_path):
    moment = datetime.datetime(1969, 7, 20, 20, 17, 40, 500000)
    columns = {
        "decimal": (decimal.Decimal("-12.34"), pa.decimal128(20, 2), -12.34),
        "unsigned": (4_000_000_000, pa.uint32(), 4_000_000_000),
        "small": (-3, pa.int8(), -3),
        "long": (2**62 + 1, pa.int64(), str(2**62 + 1)),
        "single": (0.1, pa.float32(), 0.1),
        "half": (np.float16(1.5), pa.float16(), 1.5),
        "day": (moment.date(), pa.date32(), "1969-07-20"),
        "nano": (moment, pa.timestamp("ns"), "1969-07-20 20:17:40.500"),
        "zoned": (moment, pa.timestamp("ms", "UTC"), "1969-07-20 20:17:40.500"),
        "time": (moment.time(), pa.time64("us"), "20:17:40.500"),
        "nothing": (None, pa.null(), None),
    }
    table = pa.Table.from_pandas(houses(2))
    for name, (value, kind, _) in columns.items():
        table = table.append_column(name, pa.array([value, None], kind))
    table = table.append_column("place", pa.array([{"city": "Ulm"}, None]))
    pq.write_table(table.append_column("list", pa.array([[1], []])), tmp_path / "t.parquet")
    first, second = json.loads(kiln("predict", run, tmp_path / "t.parquet", "--json"))
    for name, (_, _, want) in (columns | {"place.city": (0, 0, "Ulm")}).items():
        assert (first[name], second[name]) == (want, None), name


def test_a_workbook_that_cannot_be_read_says_why(run, tmp_path):
    houses().to_excel(tmp_path / "t.xlsx", engine="openpyxl", sheet_name="Data")
    assert "formula has no saved value" in fails("predict", run, tmp_path / "t.xlsx")
    assert "Data" in fails("predict", run, tmp_path / "t.xlsx", "dataset.sheet=Date")
    sheets = {
        "DOCTYPE": b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet/>',
        "unpacks to more than": b" " * (65 << 20),
        "columns": b'<worksheet><sheetData><row><c r="ZZZZZ1"/></row></sheetData></worksheet>',
        "XML is damaged": b"<worksheet><sheetData>",
    }
    for words, sheet in sheets.items():
        with (
            zipfile.ZipFile(tmp_path / "t.xlsx") as source,
            zipfile.ZipFile(tmp_path / "bad.xlsx", "w", zipfile.ZIP_DEFLATED) as bad,
        ):
            for name in source.namelist():
                bad.writestr(name, sheet if name.endswith("sheet1.xml") else source.read(name))
        assert words in fails("predict", run, tmp_path / "bad.xlsx")


@pytest.mark.parametrize(
    ("code", "kind"), [('0 "days', "number"), ("0 [Red", "number"), ('yyyy-mm-dd "at', "date")]
)
def test_a_number_format_may_end_inside_quotes_or_brackets(code, kind, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for row in range(2, 40):
        book.active.append([45000 + row, row / 7])
        book.active.cell(row, 1).number_format = code
    book.save(tmp_path / "t.xlsx")
    told = json.loads(kiln("data", "inspect", tmp_path / "t.xlsx", "--json"))
    assert told["columns"][0]["type"] == kind
