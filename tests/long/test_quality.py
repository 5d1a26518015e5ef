"""Trains the shipped vision experiments in full, to the figures in docs/experiments.md.

QUALITY_DATA names a folder with ants_bees.zip and camvid.zip, which that page describes.
"""

import io
import json
import zipfile

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageOps

import recipes
from harness import kiln
from quality import data, train


def keep_as_people_do(archive, folder):
    turned = Image.Exif()
    turned[0x0112] = 6
    for i, name in enumerate(n for n in archive.namelist() if not n.endswith("/")):
        photo, path = Image.open(io.BytesIO(archive.read(name))), folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image, suffix, options = [
            (photo.transpose(Image.Transpose.ROTATE_90), ".jpg", {"exif": turned}),
            (photo.convert("CMYK"), ".jpeg", {}),
            (photo.convert("RGBA"), ".png", {}),
            (photo, ".JPG", {}),
        ][i % 4]
        image.save(path.with_suffix(suffix), quality=92, **options)
        for stray in (".DS_Store", "Thumbs.db", f"._{path.name}"):
            (path.parent / stray).write_bytes(b"\0\5\26\7")


@pytest.mark.parametrize("untidy", [False, True])
def test_a_fine_tuned_resnet_tells_ants_from_bees_and_so_does_its_export(tmp_path, untidy):
    photos, run, model = tmp_path / "photos", tmp_path / "run", tmp_path / "model.onnx"
    with zipfile.ZipFile(data("ants_bees.zip")) as archive:
        keep_as_people_do(archive, photos) if untidy else archive.extractall(photos)
    train(run, "classification/finetune_resnet18", f"dataset.path={photos}")
    accuracy = json.loads(kiln("eval", run, "--json"))["val/accuracy"]
    kiln("export", "onnx", run, "-o", model, "export.preprocess=true")
    session = onnxruntime.InferenceSession(model)
    labels, hits = json.loads(session.get_modelmeta().custom_metadata_map["labels"]), []
    for path in photos.glob("val/*/[!.]*"):
        if path.name != "Thumbs.db":
            pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
            (logits,) = session.run(["pred"], {"input": pixels[None]})
            hits.append(labels[logits.argmax()] == path.parent.name)
    print(f"kiln {accuracy:.4f}, ONNX Runtime {np.mean(hits):.4f}, on {len(hits)} photos")
    assert min(accuracy, np.mean(hits)) >= 0.9


def test_camvid_is_within_two_points_of_pytorch(tmp_path):
    with zipfile.ZipFile(data("camvid.zip")) as archive:
        archive.extractall(tmp_path / "data")
    assert recipes.camvid(tmp_path / "data", tmp_path / "run")


def test_32_numbers_give_20_decibels(tmp_path):
    assert train(tmp_path / "run", "autoencoder/fashion_ae")["test/psnr"] >= 20


def test_the_vq_vae_uses_most_of_its_codes(tmp_path):
    assert train(tmp_path / "run", "autoencoder/vq_vae_transformer")["test/code_usage"] > 0.9


def test_the_masked_autoencoder_halves_the_error_of_the_mean_picture(tmp_path):
    assert train(tmp_path / "run", "autoencoder/fashion_mae")["test/loss"] < 0.695 / 2


def test_fewer_bits_give_a_worse_picture(tmp_path):
    photos = ["size=tiny", f"dataset.path={data('ants_bees.zip')}"]
    points = [
        train(
            tmp_path / str(weight), "autoencoder/compression_ae", *photos, f"rate_weight={weight}"
        )
        for weight in (0.02, 0.1, 0.5)
    ]
    for key in ("val/loss/rate", "val/psnr"):
        assert points[0][key] > points[1][key] > points[2][key]
