"""Decoding, resizing and augmentation against Pillow and torchvision.

A contact sheet of one picture is that picture as the model gets it.
"""

import json

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from PIL import Image, ImageOps
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as tv

from harness import kiln


def scene(height=45, width=70, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 5, width // 5, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def seen(folder, size, seed=0, name="image_folder", **fields):
    dataset = {"path": str(folder), "image_size": list(size), "val_fraction": 0} | fields
    config, sheet = folder.parent / "data.yaml", folder.parent / "sheet.png"
    config.write_text(yaml.safe_dump({"dataset": {name: dataset}, "seed": seed}))
    kiln("data", "inspect", config, "-o", sheet)
    return np.asarray(Image.open(sheet)).astype(int)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


def with_alpha(image):
    image = image.copy()
    image.putalpha(scene(seed=1).convert("L"))
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif}


FILES = {
    "plain.jpg": (scene(), {}),
    "progressive.jpg": (scene(), {"progressive": True, "subsampling": 0}),
    "grey.jpg": (scene().convert("L"), {}),
    "cmyk.jpg": (scene().convert("CMYK"), {}),
    "png.JPG": (scene(), {"format": "PNG"}),
    "palette.png": (scene().quantize(13), {}),
    "clear_palette.png": (scene().quantize(13), {"transparency": 3}),
    "bits.png": (scene().convert("1"), {}),
    "alpha.png": (with_alpha(scene()), {}),
    "grey_alpha.png": (with_alpha(scene().convert("L")), {}),
    "turned.png": (scene(), turned(6)),
    "lossy.webp": (scene(), {}),
    "alpha.webp": (with_alpha(scene()), {"lossless": True}),
    "turned.webp": (scene(), turned(8)),
} | {f"turned{i}.jpg": (scene(), turned(i)) for i in range(2, 9)}


@pytest.mark.parametrize("name", FILES)
def test_a_photo_loads_as_a_viewer_shows_it_within_one_level(folder, name):
    image, options = FILES[name]
    image.save(folder / name, **options)
    upright = ImageOps.exif_transpose(Image.open(folder / name)).convert("RGBA")
    want = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    assert np.abs(seen(folder, want.size[::-1]) - np.asarray(want)).max() <= 1


def test_sixteen_bits_become_eight_and_colour_becomes_grey(folder):
    levels = np.arange(0, 65536, 64, np.uint16).reshape(32, 32)
    Image.fromarray(levels).save(folder / "a.png")
    assert (seen(folder, (32, 32), channels=1) == np.round(levels / 257)).all()
    scene().save(folder / "a.png")
    assert (seen(folder, (45, 70), channels=1) == np.asarray(scene().convert("L"))).all()


BICUBIC = InterpolationMode.BICUBIC
FRAMINGS = [
    ([{"resize": {"size": [17, 23]}}], lambda x: tv.resize(x, [17, 23]), 1),
    ([{"resize": {"size": [90, 101]}}], lambda x: tv.resize(x, [90, 101]), 1),
    ([], lambda x: tv.center_crop(tv.resize(x, 20), 20), 1),
    ([{"center_crop": {"size": [30, 81]}}], lambda x: tv.center_crop(x, [30, 81]), 0),
    (
        [{"center_crop": {"size": 61}}, {"resize": {"size": [23, 90]}}],
        lambda x: tv.resize(tv.center_crop(x, 61), [23, 90]),
        1,
    ),
    # Pillow clips a cubic's overshoot after the first of its two passes.
    (
        [{"resize": {"size": 27, "interpolation": "bicubic"}}, {"center_crop": {"size": 24}}],
        lambda x: tv.center_crop(tv.resize(x, 27, BICUBIC), 24),
        2,
    ),
]


@pytest.mark.parametrize(("transforms", "peer", "levels"), FRAMINGS)
def test_resizes_and_crops_are_torchvisions(folder, transforms, peer, levels):
    scene().save(folder / "a.png")
    want = np.asarray(peer(scene()))
    assert np.abs(seen(folder, want.shape[:2], transforms=transforms) - want).max() <= levels


BILINEAR = InterpolationMode.BILINEAR
AUGMENTATIONS = [
    ({"random_horizontal_flip": {"p": 1}}, tv.horizontal_flip),
    ({"random_vertical_flip": {"p": 1}}, tv.vertical_flip),
    (
        {"random_rotation": {"degrees": [25, 25], "interpolation": "bilinear"}},
        lambda x: tv.rotate(x, 25, BILINEAR),
    ),
    (
        {
            "random_affine": {
                "degrees": [-40, -40],
                "scale": [1.3, 1.3],
                "shear": [10, 10],
                "interpolation": "bilinear",
            }
        },
        lambda x: tv.affine(x, -40, [0, 0], 1.3, [10, 0], BILINEAR),
    ),
    ({"color_jitter": {"brightness": [1.3, 1.3]}}, lambda x: tv.adjust_brightness(x, 1.3)),
    ({"color_jitter": {"contrast": [0.6, 0.6]}}, lambda x: tv.adjust_contrast(x, 0.6)),
    ({"color_jitter": {"saturation": [1.7, 1.7]}}, lambda x: tv.adjust_saturation(x, 1.7)),
    ({"color_jitter": {"hue": [-0.2, -0.2]}}, lambda x: tv.adjust_hue(x, -0.2)),
]


@pytest.mark.parametrize(("transform", "peer"), AUGMENTATIONS)
def test_an_augmentation_is_torchvisions_within_one_level(folder, transform, peer):
    scene().save(folder / "a.png")
    want = 255 * peer(tv.to_image(scene()) / 255).permute(1, 2, 0).numpy()
    assert np.abs(seen(folder, (45, 70), transforms=[transform]) - want).max() <= 1


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("mode", ["P", "L", "I;16", "RGB"])
def test_a_mask_moves_with_its_photo(folder, mode, cache):
    colors = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0]], np.uint8)
    labels = np.random.default_rng(0).integers(0, 4, (4, 6), np.uint8).repeat(30, 0).repeat(30, 1)
    mask = Image.fromarray(
        {"RGB": colors[labels], "I;16": labels.astype(np.uint16)}.get(mode, labels)
    )
    if mode == "P":
        mask.putpalette(bytes(range(12)))
    for name, image in (("images", Image.fromarray(colors[labels])), ("masks", mask)):
        (folder / name).mkdir()
        image.save(folder / name / "a.png")
    fields = {"colors": [bytes(color).hex() for color in colors]} if mode == "RGB" else {}
    moves = ["random_resized_crop", "random_horizontal_flip", {"random_rotation": {"degrees": 30}}]
    sheet = seen(folder, (64, 64), 3, "image_pairs", transforms=moves, cache=cache, **fields)
    assert len(np.unique(sheet[:, -64:].reshape(-1, 3), axis=0)) > 2
    assert (np.abs(sheet[:, :64] - sheet[:, -64:]).max(2) <= 64).mean() > 0.98


def test_an_exported_classifier_takes_photos_of_any_size(tmp_path, folder):
    for i, size in enumerate([(45, 70), (130, 61), (20, 20), (33, 90)]):
        (folder / "ab"[i % 2]).mkdir(exist_ok=True)
        scene(*size, seed=i).save(folder / "ab"[i % 2] / f"{i}.jpg")
    layers = [{"conv2d": {"out_channels": 4, "kernel_size": 3}}, "relu", "flatten", "linear"]
    dataset = {"path": str(folder), "image_size": 24, "transforms": "basic"}
    config = {"dataset": {"image_folder": dataset}, "model": {"sequential": {"layers": layers}}}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(config | {"max_steps": 2}))
    run, model = tmp_path / "run", tmp_path / "model.onnx"
    kiln("train", tmp_path / "a.yaml", f"run_dir={run}")
    kiln("export", "onnx", run, "-o", model, "export.preprocess=true")
    session = onnxruntime.InferenceSession(model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["a", "b"]
    for row in json.loads(kiln("predict", run, folder, "--json")):
        (logits,) = session.run(["pred"], {"input": np.asarray(Image.open(row["path"]))[None]})
        assert torch.tensor(logits).softmax(1)[0, 1] == pytest.approx(row["prob/b"], abs=2e-3)


def test_padding_is_sideways_first_and_the_cache_keeps_a_crops_detail(folder):
    scene().save(folder / "a.png")
    sheet = seen(folder, (45, 90), transforms=[{"random_crop": {"padding": [10, 0]}}])
    assert (sheet == np.asarray(tv.pad(scene(), [10, 0]))).all()
    fields = {"transforms": ["random_crop"], "val_transforms": ["resize"]}
    assert (seen(folder, (8, 8), cache=True, **fields) == seen(folder, (8, 8), **fields)).all()


def segment(folder, mask, *overrides):
    for stem, one in zip("abc", mask if isinstance(mask, list) else [mask], strict=False):
        for name, image in (("images", scene(20, 20)), ("masks", one)):
            (folder / name).mkdir(exist_ok=True)
            image.save(folder / name / f"{stem}.png")
    config = {
        "task": "segmentation",
        "dataset": {"image_pairs": {"path": str(folder), "image_size": 20, "val_fraction": 0}},
        "model": {"conv2d": {"kernel_size": 1}},
        "results_dir": str(folder.parent),
        "max_steps": 1,
    }
    (folder.parent / "a.yaml").write_text(yaml.safe_dump(config))
    return json.loads(kiln("train", folder.parent / "a.yaml", *overrides, "--json"))


def stripes(*values, dtype=np.uint8):
    return Image.fromarray(np.resize(np.array(values, dtype), (20, 20)))


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (stripes(0, 128, 255), "only 2 different ones"),
        (stripes(0, 65535, dtype=np.uint16), "up to 65535"),
        (stripes(*range(150), *[255] * 250), "soft edges"),
        (Image.merge("LA", (stripes(0), stripes(0, 255))), "a.png: .* by transparency"),
        (
            [stripes(0, 255), Image.merge("RGBA", [stripes(255)] * 3 + [stripes(0, 255)])],
            "b.png: .* by transparency",
        ),
    ],
)
def test_masks_that_hold_no_classes_are_refused(folder, mask, words):
    with pytest.raises(RuntimeError, match=words):
        segment(folder, mask)


@pytest.mark.parametrize("names", ["auto", "[a,b]", "[a,b,c]"])
@pytest.mark.parametrize(
    ("masks", "words"),
    [
        (
            [stripes(0, 255), stripes(1, *[0, 255] * 200)],
            "b.png holds the value 1.* of the pixels above 0",
        ),
        ([stripes(0, 0, 0, 255), stripes(0, 1)], "b.png holds the value 1"),
        ([stripes(255)], "(white all over|only ignored pixels), as .*a.png"),
        ([stripes(0)], "no class but 0, as .*a.png"),
    ],
)
def test_naming_the_classes_lets_no_nonsense_through(folder, masks, words, names):
    with pytest.raises(RuntimeError, match=words):
        segment(folder, masks, f"dataset.class_names={names}")


@pytest.mark.parametrize("white", [1, 255])
def test_a_mask_of_one_bit_goes_with_either_kind_of_binary_mask(folder, white):
    plain = segment(folder, [stripes(0, 1), stripes(0, 0, 1)])
    mixed = segment(folder, [stripes(0, white), stripes(0, 0, 255).convert("1")])
    assert mixed["final"]["train/loss"] == plain["final"]["train/loss"]


def test_a_transparent_background_with_a_value_of_its_own_is_a_class(folder):
    segment(folder, [Image.merge("LA", [mask] * 2) for mask in (stripes(0, 255), stripes(0))])


def indexed(colors, *indices):
    mask = stripes(*indices)
    mask.putpalette(bytes.fromhex(colors))
    return mask


@pytest.mark.parametrize("names", ["auto", "[a,b,c]"])
def test_palettes_must_agree_on_the_index_of_a_colour(folder, names):
    names = f"dataset.class_names={names}"
    first = indexed("000000 00ff00 ff0000", 0, 1, 2)
    segment(folder, [first, indexed("000000 00ff00 000000", 0, 1), indexed("0000ff", 0)], names)
    swapped = [first, indexed("000000 ff0000 00ff00", 0, 1, 2), first]
    with pytest.raises(RuntimeError, match=r"#ff0000 is the class 2 in .*a.png, but 1 in .*b.png"):
        segment(folder, swapped, names)
    segment(folder, swapped, names, "dataset.colors=['000000','00ff00','ff0000']")


def test_masks_may_be_mostly_void_if_the_config_says_so(folder):
    segment(folder, stripes(0, 1, 255, 255), "dataset.ignore_labels=[255]")


def test_a_speck_of_void_is_no_object_and_a_trained_model_takes_any_amount(folder):
    run = segment(folder, [stripes(0, 1), stripes(255, *[0] * 400)])["run"]
    stripes(0, 1, 255, 255, 255).save(folder / "masks" / "a.png")
    guessed = json.loads(kiln("eval", run, "--json"))
    assert guessed == json.loads(kiln("eval", run, "dataset.ignore_labels=[255]", "--json"))


def test_white_stays_void_where_a_model_of_more_classes_meets_only_background(folder):
    run = segment(folder, stripes(0, 1, 2, 255))["run"]
    stripes(0, 255).save(folder / "masks" / "a.png")
    guessed = json.loads(kiln("eval", run, "--json"))
    assert guessed == json.loads(kiln("eval", run, "dataset.ignore_labels=[255]", "--json"))


def test_void_pixels_count_under_no_loss_in_training_or_evaluation(folder):
    turn = "dataset.transforms=[{random_rotation:{degrees:[45,45]}}]"
    usual = segment(folder, stripes(0, 1, 2, 255), turn)
    for loss in (["loss=cross_entropy"], ["loss=cross_entropy", "loss.ignore_index=7"]):
        named = segment(folder, stripes(0, 1, 2, 255), turn, *loss)
        assert named["final"]["train/loss"] == usual["final"]["train/loss"]
        assert json.loads(kiln("eval", named["run"], "--json"))["train/iou"] > 0
    binary = segment(folder, stripes(0, 255), turn, "loss=bce_with_logits")
    assert 0 < binary["final"]["train/loss"] < 2
