"""The image models' scores and speed, on Southern California's tiles and Pardubice's orthophoto.

python benchmarks/imagery.py FOLDER scores | inhabited | raster | paper EPOCHS

The folder holds the workspaces, and gets the reports. `raster` uses the model that `scores` trains.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import rasterio
import timm
import torch
from measure import measured
from PIL import Image
from rasterio.windows import Window

from urbankg import City
from urbankg.vision.evaluate import ImageEvaluation
from urbankg.vision.model import ImageModel
from urbankg.vision.recipe import PRESETS

DATA = Path(os.environ["URBANKG_DATA"]) / "imagery"
ORTHOPHOTO = DATA / "pardubice_ortho_epsg3035.tif"
TILES = {"labels": DATA / "socal_labels.csv", "images": DATA / "socal_tiles_*.zip"}


def scores(city: City) -> None:
    with measured("training"):
        city.imagery.train(**TILES)
    for seed in (2, 1, 0):
        with measured(f"evaluation, seed {seed}"):
            report(city, city.imagery.evaluate(seed=seed))


def inhabited(city: City) -> None:
    for seed in (2, 1, 0):
        buildings = DATA / "pardubice_buildings.parquet"
        report(city, city.imagery.evaluate(images=ORTHOPHOTO, buildings=buildings, seed=seed))


def paper(city: City, epochs: str) -> None:
    """Both recipes, from nothing cached, on the first of the folds by site."""
    options = TILES | {"splits": ["random"], "folds": 1}
    with measured("default"):
        report(city, city.imagery.evaluate(**options))
    with measured(f"paper, {epochs} epochs"):
        result = city.imagery.evaluate(**options, preset="paper", epochs=int(epochs))
    report(city, result)
    seconds = min(epoch["seconds"] for epoch in result.epochs[0])
    print("validation:", [round(epoch["score"], 3) for epoch in result.epochs[0]])
    print(
        f"{seconds:.0f} s an epoch; all of them, estimated: "
        f"{PRESETS['paper'].epochs * seconds:.0f} s"
    )


def raster(city: City) -> None:
    """Against a loop that reads one window at a time and runs the same model in float32."""
    classifier = ImageModel.open(city.models.only("imagery")).classifier
    encoder, span = classifier.encoder, city.imagery.card().span
    encoder.backbone = (
        timm.create_model(
            encoder.recipe.backbone, pretrained=True, num_classes=0, img_size=encoder.size
        )
        .to(encoder.device)
        .eval()
    )
    shutil.rmtree(city.workspace.folder("embeddings"))
    began = time.perf_counter()
    ours = city.imagery.classify(ORTHOPHOTO)
    seconds = [time.perf_counter() - began]

    began, plain = time.perf_counter(), []
    with rasterio.open(ORTHOPHOTO) as source:
        side = round(span / source.res[0])
        for middle in ours.to_crs(source.crs).centroid:
            column, row = ~source.transform @ (middle.x, middle.y)
            window = Window(round(column) - side // 2, round(row) - side // 2, side, side)
            colours, valid = (
                source.read(window=window).transpose(1, 2, 0),
                source.read_masks(1, window=window) > 0,
            )
            colours[~valid] = colours[valid].mean(axis=0)
            picture = Image.fromarray(colours).resize((encoder.size,) * 2, Image.Resampling.BICUBIC)
            with torch.no_grad():
                embedding = encoder(
                    torch.tensor(np.asarray(picture)[None]),
                    list(range(encoder.recipe.views)),
                    exact=True,
                )
            plain.append(classifier.head.outputs(embedding.cpu().numpy())[0])
    seconds.append(time.perf_counter() - began)
    same = (classifier.table(np.array(plain))["class"] == ours["class"]).mean()
    print(f"{len(ours)} cells in {seconds[0]:.1f} s; the plain loop {seconds[1]:.1f} s")
    print(f"{seconds[1] / seconds[0]:.2f}x, with the same class in {same:.1%}")


def report(city: City, result: ImageEvaluation) -> None:
    for row in [*result.splits, *result.transfer, *filter(None, [result.gap_filling])]:
        figures = {name: round(score, 3) for name, score in row["scores"].items() if score}
        print(f"  {row['name']} ({row['pictures']}): {figures}", flush=True)
    name = f"{result.target}-{result.recipe['preset']}.html"
    city.export.imagery_report(result, city.file.with_name(name))


def main(folder: Path, part: str, *arguments: str) -> None:
    home = folder / ("scores" if part == "raster" else part)
    home.mkdir(parents=True, exist_ok=True)
    (home / "city.toml").write_text('name = "Benchmark"\n')
    parts = {"scores": scores, "inhabited": inhabited, "paper": paper, "raster": raster}
    with City(home / "city.toml") as city:
        parts[part](city, *arguments)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
