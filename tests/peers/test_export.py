"""Export configs, sub-modules, slices and the options, in ONNX Runtime."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import yaml
from onnx import TensorProto, helper, numpy_helper

import twin
from exports import IMPORTER, RUNTIME, answer, differences, distance, export, open_file, ports
from harness import Run, kiln, train_config

FORM = """
export:
  opset_version: 17
  dynamic_axes: true
  modules:
    - name: encoder
      input_layer: model.encoder
      onnx_filename: encoder.onnx
      inputs: [{name: input, shape: [1, 3, 640, 960], dtype: float32}]
      outputs: [{name: latents}]
    - name: decoder
      source_onnx: full_model.onnx
      input_tensor: /quantizer/Gemm_output_0
      output_tensor: reconstructed_image
      onnx_filename: decoder.onnx
"""
CONVOLUTIONS = """sequential: {layers: [
    conv2d: {out_channels: 16, kernel_size: 3, bias: false}, batch_norm, relu,
    conv_transpose2d: {out_channels: 32, kernel_size: 2, stride: 2}, batch_norm, relu,
    max_pool2d: {kernel_size: 2, ceil_mode: true}, batch_norm, global_avg_pool,
    linear: {out_features: 64}, batch_norm, linear: {out_features: 3}]}"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch) -> None:
    monkeypatch.chdir(tmp_path)


def normal(*shape: int) -> np.ndarray:
    return torch.randn(shape).numpy()


def trained(task: str, model: str, side: int = 12, **settings: object) -> Run:
    pictures = torch.randint(256, (16, side, side, 3), dtype=torch.uint8)
    np.savez("data.npz", input=pictures.numpy(), target=np.arange(16) % 3)
    config = {
        "task": task,
        "model": yaml.safe_load(model),
        "dataset": {"arrays": {"train": "data.npz", "mean": 0.4, "std": 0.3}},
        "batch_size": 8,
        "lr": 0.02,
        "max_steps": 4,
    }
    return train_config(Path.cwd(), config | settings)


def foreign_file(path: str, **options: object) -> None:
    """A file with PyTorch's names, a branch that reads an outer value, and no shapes inside."""
    value = helper.make_tensor_value_info
    branch = helper.make_graph(
        [helper.make_node("Tanh", ["/quantizer/Gemm_output_0"], ["bent"])],
        "branch",
        [],
        [value("bent", TensorProto.FLOAT, None)],
    )
    nodes = [
        helper.make_node("Gemm", ["image", "first"], ["/quantizer/Gemm_output_0"]),
        helper.make_node("If", ["always"], ["/decoder/If"], then_branch=branch, else_branch=branch),
        helper.make_node("MatMul", ["/decoder/If", "second"], ["reconstructed_image"]),
    ]
    weights = {"first": normal(40, 8), "second": normal(8, 40), "always": np.array(True)}
    graph = helper.make_graph(
        nodes,
        "foreign",
        [value("image", TensorProto.FLOAT, ["rows", 40])],
        [value("reconstructed_image", TensorProto.FLOAT, ["rows", 40])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    onnx.save(model, path, **options)


@pytest.mark.parametrize(("side", "layers", "raw"), [(12, 0, False), (10, 1, True)])
def test_a_vq_vae_s_encoder_and_decoder_chained_equal_the_whole(side, layers, raw) -> None:
    fields = f"channels: [8, 8], latent_channels: 4, num_codes: 16, transformer_layers: {layers}"
    run = trained("autoencoder", f"vq_vae: {{{fields}}}", side)
    options = ["export.dynamic_axes=true", f"export.preprocess={raw}"]
    export(run.folder, *options)
    said = export("export/encoder_decoder", "--checkpoint", run.folder, *options)
    assert max(differences(said)) < 1e-5
    sizes = [(side, side)] + ([] if layers else [(8, 20)])
    for batch in (1, 3, 17):
        for size in sizes:
            x = normal(batch, *size, 3).astype(np.uint8) if raw else normal(batch, 3, *size)
            chained = answer("decoder.onnx", answer("encoder.onnx", x))
            assert distance(chained, answer("model.onnx", x)) < 1e-6
    names = {weight.name.split(".")[0] for weight in onnx.load("decoder.onnx").graph.initializer}
    assert "decoder" in names and not names & {"encoder", "quantizer"}


@pytest.mark.parametrize("verifier", [RUNTIME, IMPORTER])
def test_a_config_of_a_sub_module_and_a_slice_works_as_written(verifier: str) -> None:
    run = trained("autoencoder", "vq_vae: {channels: [4, 4], latent_channels: 2, num_codes: 8}")
    Path("parts.yaml").write_text(FORM)
    foreign_file("full_model.onnx", save_as_external_data=True, size_threshold=100)
    arguments = "parts.yaml", "--checkpoint", run.checkpoint, "--output-dir", "new/folder"
    assert max(differences(export(*arguments, verifier=verifier), verifier)) < 1e-5
    assert ports("new/folder/encoder.onnx")["input"] == ["batch", 3, "height", "width"]
    assert answer("new/folder/encoder.onnx", normal(1, 3, 640, 960)).shape == (1, 2, 160, 240)
    cut = {"/quantizer/Gemm_output_0": ["rows", 8], "reconstructed_image": ["rows", 40]}
    assert ports("new/folder/decoder.onnx") == cut
    x = normal(5, 40)
    first = numpy_helper.to_array(onnx.load("full_model.onnx").graph.initializer[0])
    got = answer("new/folder/decoder.onnx", x @ first)
    assert distance(got, answer("full_model.onnx", x)) < 1e-5


@pytest.mark.parametrize("verifier", [RUNTIME, IMPORTER])
def test_a_slice_agrees_with_extract_model(verifier: str) -> None:
    export(trained("classification", CONVOLUTIONS).folder, "export.dynamic_axes=true")
    ends = ["/2/Relu_output_0"], ["/9/Gemm_output_0", "/5/Relu_output_0"]
    module = {"name": "ours", "source_onnx": "model.onnx"}
    module |= dict(zip(["input_tensor", "output_tensor"], ends, strict=True))
    Path("cut.yaml").write_text(yaml.safe_dump({"modules": [module]}))
    assert max(differences(export("cut.yaml", verifier=verifier), verifier)) < 1e-5
    onnx.utils.extract_model("model.onnx", "theirs.onnx", *ends)
    ours, theirs = (onnx.load(name).graph for name in ("ours.onnx", "theirs.onnx"))
    assert list(ours.node) == list(theirs.node)
    weights = [{w.name: w.raw_data for w in graph.initializer} for graph in (ours, theirs)]
    assert weights[0] == weights[1] and list(ports("ours.onnx")) == list(ports("theirs.onnx"))
    x = {ends[0][0]: normal(3, 16, 7, 9)}
    got, want = (open_file(name).run(None, x) for name in ("ours.onnx", "theirs.onnx"))
    assert all(map(np.array_equal, got, want))


def test_the_example_in_the_docs_runs_as_printed() -> None:
    run = trained("autoencoder", "vq_vae: {channels: [4, 4], latent_channels: 2, num_codes: 8}")
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    Path("parts.yaml").write_text(re.search(r"```yaml\n(export:.*?)```", page, re.S)[1])
    assert "warning" not in export("parts.yaml", "--checkpoint", run.folder)
    assert answer("decoder.onnx", normal(3, 2, 16, 24)).shape == (3, 3, 64, 96)


def small_file(path: str, nodes: str, shape: str, outputs: str) -> None:
    header = '<ir_version: 8, opset_import: ["": 17]>'
    text = f"{header} g (float[{shape}] x) => ({outputs}) {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(text), path)


def test_a_slice_fixes_no_axis_that_can_vary_and_matches_its_ports_by_name() -> None:
    crop = """from = Constant<value_ints = [-32]>() to = Constant<value_ints = [9999]>()
        axes = Constant<value_ints = [1]>() cut = Slice(x, from, to, axes)
        z = Relu(cut) y = Neg(z)"""
    small_file("crop.onnx", crop, "n, t, 4", "float[n, u, 4] y, float[n, u, 4] z")
    search = """limit = Constant<value_float = 10.0>() over = Greater(x, limit)
        places = NonZero(over) y = Cast<to = 1>(places)"""
    small_file("search.onnx", search, "n, 8", "float[2, k] y")
    modules = """
      - {name: a, source_onnx: crop.onnx, input_tensor: cut, outputs: [{name: z}, {name: minus}]}
      - {name: b, source_onnx: search.onnx, input_tensor: places}
      - {name: c, source_onnx: crop.onnx, input_tensor: z, inputs: [{shape: [1, 1, -1]}],
         outputs: [{name: logits, shape: [1, 1, -1]}]}"""
    Path("cut.yaml").write_text("modules:" + modules)
    export("cut.yaml")
    assert ports("a.onnx")["cut"][2] == 4 and list(ports("a.onnx")) == ["cut", "minus", "z"]
    assert answer("a.onnx", normal(1, 10, 4)).shape == (1, 10, 4)
    assert answer("b.onnx", np.ones((2, 3), np.int64)).shape == (2, 3)
    assert list(ports("c.onnx")) == ["z", "logits"]
    assert answer("c.onnx", normal(2, 3, 7)).shape == (2, 3, 7)


def test_an_imported_model_of_single_samples_is_told_to_fix_its_axes() -> None:
    nodes = "shape = Constant<value_ints = [1, 4]>() y = Reshape(x, shape)"
    small_file("single.onnx", nodes, "n, 4", "float[1, 4] y")
    np.savez("data.npz", input=normal(4, 4), target=np.arange(4) % 3)
    model = {"sequential": {"layers": [{"onnx": {"path": "single.onnx"}}, "linear"]}}
    config = {"model": model, "dataset": {"arrays": {"train": "data.npz"}}}
    run = train_config(Path.cwd(), config | {"batch_size": 1, "max_steps": 1})
    assert "export.dynamic_axes=false" in export(run.folder, status=2)
    export(run.folder, "export.dynamic_axes=false")


def test_a_block_of_a_language_model_takes_its_positions_from_its_own_input() -> None:
    model = "llama: {num_hidden_layers: 2, hidden_size: 16, num_attention_heads: 2, vocab_size: 9}"
    modules = [
        {"name": "whole", "inputs": [{"shape": [1, 12]}]},
        {"name": "front", "before_layer": "model.layers.1"},
        {"name": "back", "input_layer": "model.layers.1", "output_layer": "lm_head"},
    ]
    config = {"model": yaml.safe_load(model), "export": {"modules": modules}}
    Path("parts.yaml").write_text(yaml.safe_dump(config))
    assert "random" in export("parts.yaml")
    assert ports("back.onnx")["input"] == ["batch", "sequence", 16]
    for shape in (1, 1), (3, 12), (17, 5):
        x = torch.randint(9, shape).numpy()
        assert (
            distance(answer("back.onnx", answer("front.onnx", x)), answer("whole.onnx", x)) < 1e-6
        )


def test_the_options_change_the_file_and_not_its_answer() -> None:
    run = trained("classification", CONVOLUTIONS, ema_decay=0.5)
    x = normal(3, 3, 12, 12)
    for entry, settings in ("model", ["use_ema=false"]), ("ema", []):
        model = twin.build(yaml.safe_load(CONVOLUTIONS), torch.from_numpy(x)).eval()
        model.load_state_dict(run.tensors(entry))
        export(run.checkpoint, *settings)
        want = model(torch.from_numpy(x)).detach().numpy()
        assert distance(answer("model.onnx", x), want) < 1e-5
    assert ports("model.onnx")["input"] == ["batch", 3, 12, 12]
    metadata = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert yaml.safe_load(metadata["config"])["ema_decay"] == 0.5
    assert json.loads(metadata["preprocessing"])["mean"][0] == 0.4

    def with_options(*settings: str, tolerance: float = 1e-5) -> onnx.ModelProto:
        said = export(run.checkpoint, "-o", "other.onnx", *(f"export.{s}" for s in settings))
        assert differences(said)[0] < 1e-5 and distance(answer("other.onnx", x), want) < tolerance
        return onnx.load("other.onnx", load_external_data=False)

    folded = with_options("fold_batch_norm=true", "metadata=false")
    norms = [node.name for node in folded.graph.node if node.op_type == "BatchNormalization"]
    assert norms == ["/7/BatchNormalization"] and not folded.metadata_props
    half = with_options("fold_batch_norm=true", "weights_dtype=float16", tolerance=3e-3)
    assert half.graph.ByteSize() < 0.65 * folded.graph.ByteSize()
    with_options("external_data=true")
    assert Path("other.onnx.data").stat().st_size > Path("other.onnx").stat().st_size
    for opset, version in (18, 8), (19, 9), (20, 9), (21, 10):
        model_file = with_options(f"opset_version={opset}")
        assert (model_file.opset_import[0].version, model_file.ir_version) == (opset, version)
    with_options("dynamic_axes=false", "inputs=[{shape:[3,3,12,12]}]", "outputs=[{name:logits}]")
    assert ports("other.onnx") == {"input": [3, 3, 12, 12], "logits": [3, 3]}
    with_options("dynamic_axes=true")
    other = torch.randn(2, 3, 9, 21)
    assert distance(answer("other.onnx", other.numpy()), model(other).detach().numpy()) < 1e-5


def test_post_processors_in_the_graph_give_what_predict_does() -> None:
    run = trained("classification", CONVOLUTIONS, postprocessors={"odds": "sigmoid"})
    export(run.folder, "export=end_to_end")
    kiln("predict", run.folder, "data.npz", "-o", "out.npz")
    want, session = np.load("out.npz"), open_file("model.onnx")
    names = [port.name for port in session.get_outputs()]
    got = dict(zip(names, session.run(None, {"input": np.load("data.npz")["input"]}), strict=True))
    assert names == ["pred", "class", "prob", "odds"]
    for ours, theirs in zip(names, ["logits", "pred", "prob", "odds"], strict=True):
        assert np.allclose(got[ours], want[theirs], atol=1e-5)


def test_a_model_config_takes_pytorch_s_weights() -> None:
    x = torch.randn(2, 3, 12, 12)
    model = twin.build(yaml.safe_load(CONVOLUTIONS), x).eval()
    safetensors.torch.save_file(model.state_dict(), "weights.safetensors")
    Path("net.yaml").write_text(CONVOLUTIONS)
    shape = "export.inputs=[{shape:[1,3,12,12]}]"
    assert "random" not in export("net.yaml", "--checkpoint", "weights.safetensors", shape)
    assert distance(answer("model.onnx", x.numpy()), model(x).detach().numpy()) < 1e-5
    torch.save({"state_dict": model.state_dict()}, "lightning.ckpt")
    export("net.yaml", "--checkpoint", "lightning.ckpt", shape, "-o", "other.onnx")
    assert np.array_equal(answer("other.onnx", x.numpy()), answer("model.onnx", x.numpy()))


def test_a_table_s_encodings_are_verified_and_know_its_missing_values() -> None:
    rows = [
        f"{-999 if i % 7 == 0 else i % 5},{'abc'[i % 3]},2020-01-{1 + i % 28:02} 0{i % 9}:00,{i}"
        for i in range(60)
    ]
    Path("t.csv").write_text("\n".join(["size,kind,when,y", *rows]))
    dataset = {"table": {"path": "t.csv", "target": "y", "missing_values": [-999]}}
    config = {"task": "regression", "model": "linear", "dataset": dataset, "max_steps": 2}
    run = train_config(Path.cwd(), config)
    said = export(run.folder, "export=preprocess", verifier=IMPORTER)
    assert differences(said, IMPORTER)[0] < 1e-5 and "columns were not run" in said
    said = export(run.folder, "export=preprocess", "export.verify_batch_sizes=17")
    assert differences(said)[0] < 1e-5 and "not run" not in said
    sizes = np.array([-999, np.nan, 2], np.float32)
    got = answer("model.onnx", sizes, np.array(["a"] * 3, object), np.full(3, 1.58e9))
    assert got[0] == got[1] != got[2]
