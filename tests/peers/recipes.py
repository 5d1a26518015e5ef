"""Runs a shipped experiment, and the same recipe in PyTorch, on the same photos.

finetune  seconds per epoch of classification/finetune_resnet18, loading included; DATA has
          train/CLASS/* and val/CLASS/*
camvid    the last mean IoU of segmentation/camvid_unet; DATA has images/ and masks/ in train/ and
          val/, at 128 x 96
"""

import argparse
import json
import os
import statistics
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import torch
import torchmetrics
import torchvision
from PIL import Image
from torch import nn
from torchvision.transforms import v2

from harness import Run, kiln

NORMALIZE = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def epoch_seconds(data, workers, epochs):
    """With the default allocator, as users run it. The first epoch starts the workers."""
    crops = [v2.RandomResizedCrop(224, (0.35, 1)), v2.RandomHorizontalFlip(), v2.ToImage()]
    transform = v2.Compose([*crops, v2.ToDtype(torch.float32, scale=True), NORMALIZE])
    photos = torchvision.datasets.ImageFolder(data / "train", transform)
    loader = torch.utils.data.DataLoader(
        photos, 32, shuffle=True, num_workers=workers, persistent_workers=workers > 0
    )
    model = torchvision.models.resnet18(num_classes=len(photos.classes))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-4, fused=True)
    marks = []
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            pred = model(x.contiguous(memory_format=torch.channels_last))
            nn.functional.cross_entropy(pred, y).backward()
            optimizer.step()
        marks.append(time.perf_counter())
    return statistics.median(np.diff(marks))


def finetune(data, folder, epochs=3):
    options = [f"dataset.path={data / 'train'}", "dataset.val_fraction=0", "log_interval=1"]
    kiln(
        "train",
        "classification/finetune_resnet18",
        *options,
        f"num_epochs={epochs}",
        f"run_dir={folder}",
    )
    ends = dict(zip(Run(folder).logged("epoch"), Run(folder).logged("time"), strict=True))
    ours = statistics.median(np.diff(list(ends.values())))
    theirs = {workers: epoch_seconds(data, workers, epochs) for workers in (0, 2)}
    print(f"kiln {ours:.2f} s an epoch")
    for workers, seconds in theirs.items():
        print(f"PyTorch, {workers} workers, {seconds:.2f} s: kiln is {seconds / ours:.2f}x")
    return min(theirs.values()) / ours >= 1.25


def conv(a, b, stride=1):
    return nn.Conv2d(a, b, 3, stride, 1)


class Block(nn.Module):
    def __init__(self, a, b):
        super().__init__()
        self.body = nn.Sequential(
            nn.BatchNorm2d(a), nn.SiLU(), conv(a, b), nn.BatchNorm2d(b), nn.SiLU(), conv(b, b)
        )
        self.shortcut = nn.Identity() if a == b else nn.Conv2d(a, b, 1)

    def forward(self, x):
        return self.shortcut(x) + self.body(x)


class Level(nn.Module):
    """Of kiln's unet, with the levels beneath it."""

    def __init__(self, before, own, *lower, stride=1):
        super().__init__()
        self.down = nn.Sequential(conv(before, own, stride), Block(own, own))
        self.lower = lower and nn.Sequential(
            Level(own, *lower, stride=2),
            nn.BatchNorm2d(lower[0]),
            nn.SiLU(),
            conv(lower[0], own),
            nn.Upsample(scale_factor=2),
        )
        self.up = lower and Block(2 * own, own)

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([self.lower(x), x], 1)) if self.lower else x


def street_scenes(folder):
    images, masks = (
        torch.from_numpy(np.stack([Image.open(path) for path in sorted(folder.glob(f"{part}/*"))]))
        for part in ("images", "masks")
    )
    return NORMALIZE(images.permute(0, 3, 1, 2) / 255), masks.long()


def twin_iou(data, config, void=11):
    torch.manual_seed(0)
    channels, size, epochs = config["model"]["channels"], config["batch_size"], config["num_epochs"]
    head = [nn.BatchNorm2d(channels[0]), nn.SiLU(), conv(channels[0], void)]
    model = nn.Sequential(Level(3, *channels), *head).to(memory_format=torch.channels_last)
    (x, y), (val_x, val_y) = street_scenes(data / "train"), street_scenes(data / "val")
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(x)).split(size)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config["lr"], len(batches))
    for rows in batches:
        flips = (torch.rand(len(rows)) < 0.5)[:, None, None]
        inputs = torch.where(flips[:, None], x[rows].flip(-1), x[rows])
        masks = torch.where(flips, y[rows].flip(-1), y[rows])
        optimizer.zero_grad()
        pred = model(inputs.contiguous(memory_format=torch.channels_last))
        nn.functional.cross_entropy(pred, masks, ignore_index=void).backward()
        optimizer.step()
        schedule.step()
    iou = torchmetrics.JaccardIndex("multiclass", num_classes=void, ignore_index=void)
    with torch.no_grad():
        return iou(torch.cat([model.eval()(part) for part in val_x.split(size)]), val_y).item()


def camvid(data, folder):
    experiment = ["segmentation/camvid_unet", f"dataset.path={data}"]
    kiln("train", *experiment, f"run_dir={folder}", f"threads={torch.get_num_threads()}")
    ours = Run(folder).logged("val/iou")[-1]
    print(f"kiln {ours:.4f}", flush=True)
    theirs = twin_iou(data, json.loads(kiln("config", *experiment, "--resolve", "--format=json")))
    print(f"PyTorch {theirs:.4f}")
    return ours >= theirs - 0.02


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recipe", choices=["finetune", "camvid"])
    parser.add_argument("kiln")
    parser.add_argument("data", type=Path, help="a zip")
    parser.add_argument("--run-dir", type=Path, help="where to keep kiln's run")
    args = parser.parse_args()
    os.environ["KILN"] = args.kiln
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(args.data) as archive:
        archive.extractall(Path(scratch, "data"))
        recipe = {"finetune": finetune, "camvid": camvid}[args.recipe]
        return int(not recipe(Path(scratch, "data"), args.run_dir or Path(scratch, "run")))


if __name__ == "__main__":
    raise SystemExit(main())
