"""Training, evaluating and classifying, on made-up pictures unless a test says otherwise."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.metrics import cohen_kappa_score

from tests.vision.scenes import GROUND, TREE, picture
from urbankg.errors import InputError, NotReadyError
from urbankg.vision.encoder import Encoder
from urbankg.vision.heat import heat_map
from urbankg.vision.model import ImageModel
from urbankg.vision.recipe import Recipe
from urbankg.vision.scale import Scale
from urbankg.vision.scores import scores
from urbankg.vision.tuning import tuned_parameters


def stored(city):
    return ImageModel.open(city.models.only("imagery"))


def relabel(tiles, change):
    change(pd.read_csv(tiles["labels"], dtype={"tract": str})).to_csv(tiles["labels"], index=False)


@pytest.mark.parametrize("classes", [2, 5])
def test_tiles_are_learnt_and_classified(bare, tiles, classes):
    card, labels = bare.imagery.train(**tiles, classes=classes), pd.read_csv(tiles["labels"])
    assert card.cuts == pytest.approx(
        labels["share"].quantile(np.arange(1, classes) / classes).tolist()
    )
    assert (card.groups, card.scores["spearman"] > 0.85) == (40, True)
    table = bare.imagery.classify(tiles["images"]).merge(labels)
    assert table["ratio"].corr(table["share"]) > 0.9
    assert table.filter(like="probability_").sum(axis=1).tolist() == pytest.approx([1] * 80)
    assert set(table["class"]) == set(range(1, classes + 1))
    assert table["inhabited"].isna().all()


@given(st.lists(st.integers(0, 30), min_size=10), st.floats(-4, 4), st.floats(0.02, 2))
def test_a_belief_gives_a_distribution_whose_median_is_in_its_class(labels, mean, spread):
    scale = Scale.of(np.array(labels) / 10, 5)
    row = scale.from_normal(np.array([mean]), spread).iloc[0]
    chances = row.filter(like="probability_")
    assert (chances.sum(), chances.min() >= 0) == (pytest.approx(1), True)
    assert min(labels) / 10 <= row["low"] <= row["ratio"] <= row["high"] <= max(labels) / 10
    assert row["class"] == 1 + sum(row["ratio"] > cut for cut in scale.cuts)


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1))
def test_scores_agree_with_their_definitions(pairs):
    table = pd.DataFrame([*pairs, (1, 2)], columns=["truth", "class"])
    found = scores(table.assign(ratio=0, label=0, low=0, high=0), 5)
    assert found["over"] == pytest.approx((table["class"] > table["truth"]).mean())
    assert found["accuracy"] + found["over"] + found["under"] == pytest.approx(1)
    kappa = cohen_kappa_score(
        table["truth"], table["class"], labels=range(1, 6), weights="quadratic"
    )
    assert found["kappa"] == pytest.approx(kappa, abs=1e-9)


def test_shuffled_labels_score_at_chance_and_a_test_label_changes_nothing(bare, tiles):
    relabel(tiles, lambda t: t.assign(share=np.random.default_rng(5).random(40).repeat(2)))
    first = bare.imagery.evaluate(**tiles, splits=["grouped"])
    assert first.splits[0]["scores"]["spearman"] < 0.3
    before = pd.DataFrame(first.predictions).set_index("name")
    assert before.groupby(before.index.str[1:-4].astype(int) // 2)["fold"].nunique().max() == 1
    held = before.index[before["fold"] == 0]
    relabel(tiles, lambda t: t.assign(share=t["share"].mask(t["image"].isin(held), 0.99)))
    after = pd.DataFrame(bare.imagery.evaluate(**tiles, splits=["grouped"], folds=1).predictions)
    assert after["ratio"].tolist() == before.loc[held, "ratio"].tolist()


def test_positions_do_not_reach_the_model(bare, tiles):
    before = bare.imagery.train(**tiles).scores
    relabel(tiles, lambda t: t.drop(columns=["lon", "lat", "city"]))
    assert bare.imagery.train(**tiles).scores == before


def test_labels_as_people_save_them_give_the_same_model(bare, tiles, tmp_path):
    clean, labels = bare.imagery.train(**tiles), pd.read_csv(tiles["labels"], dtype=str)
    labels["share"] = (
        (100 * labels["share"].astype(float)).map("{:.1f} %".format).str.replace(".", ",")
    )
    labels["image"] = "C:\\photos\\" + labels["image"].str.upper().str.removesuffix(".PNG")
    text = labels[::-1].rename(columns=str.upper).to_csv(sep=";", index=False)
    (tmp_path / "saved.csv").write_text(
        f"Our labels\n\n{text};;;;;\nt1.png;;;;;\ngone.png;5%;;;;\n", "utf-16"
    )
    with zipfile.ZipFile(tmp_path / "tiles.zip", "w") as archive:
        archive.writestr("__MACOSX/._t1.png", "")
        for file in tiles["images"].iterdir():
            archive.write(file, f"export/{file.name}")
    saved = bare.imagery.train(
        **tiles | {"labels": tmp_path / "saved.csv", "images": tmp_path / "tiles.zip"}
    )
    assert (saved.cuts, saved.scores) == (clean.cuts, clean.scores)
    assert saved.skipped == {"no label": 1, "no such image": 1}


def test_a_ratio_of_columns_and_the_filter_on_residents(bare, tiles):
    relabel(
        tiles,
        lambda t: t.assign(a=400 * t["share"], b=600 * t["share"], n=1000, pop=[19, 20] * 40).round(
            3
        ),
    )
    card = bare.imagery.train(**tiles, target="a + b / n")
    assert (card.target, card.skipped) == ("a + b / n", {"under 20 residents": 40})
    assert card.cuts == pytest.approx(bare.imagery.train(**tiles).cuts)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t.assign(image="x" + t["image"]), {}, "match no image.*'xt0.png'"),
        (lambda t: t.drop(columns="image"), {}, "needs a column `image`"),
        (lambda t: t.drop(columns="share"), {}, "--target"),
        (lambda t: t, {"target": "shar"}, r"no column 'shar'\. Did you mean 'share'"),
        (lambda t: t.assign(share=0.5), {}, "the same share"),
        (lambda t: t[:6], {}, "Only 6 pictures"),
        (lambda t: pd.concat([t, t[:1].assign(share=0.01)]), {}, "two different labels"),
        (lambda t: t, {"classes": 6}, "2 to 5 classes"),
        (lambda t: t, {"backbone": "no_such_net"}, "Cannot load the backbone"),
    ],
)
def test_bad_labels_and_options_are_refused(bare, tiles, change, options, words):
    relabel(tiles, change)
    with pytest.raises(InputError, match=words):
        bare.imagery.train(**tiles | options)


def test_embeddings_are_computed_once(bare, tiles, monkeypatch):
    first = bare.imagery.train(**tiles)
    monkeypatch.delattr(Encoder, "embed")
    assert bare.imagery.train(**tiles).scores == first.scores


def test_unusual_and_unusable_tiles_are_flagged(bare, tiles, tmp_path):
    bare.imagery.train(**tiles)
    (new := tmp_path / "new").mkdir()
    rng = np.random.default_rng(1)
    Image.fromarray(picture(0.5, rng)).save(new / "a-usual.png")
    Image.fromarray(rng.integers(256, size=(50, 50, 3), dtype="uint8")).save(new / "b-noise.png")
    Image.fromarray(picture(0.5, rng, 10)).save(new / "c-coarse.png")
    (new / "d-text.jpg").write_text("Not found")
    table = bare.imagery.classify(new)
    assert table["unusual"][:2].tolist() == [False, True]
    assert table["problem"][2:].str.extract("(coarse|damaged)")[0].tolist() == ["coarse", "damaged"]
    with pytest.raises(InputError, match=r"d-text\.jpg cannot be classified"):
        bare.imagery.classify(new / "d-text.jpg")


def test_the_heat_is_where_the_trees_are(bare, tiles):
    bare.imagery.train(**tiles)
    pixels = np.full((64, 64, 3), GROUND, np.uint8)
    pixels[:32, 32:] = TREE
    quarters = heat_map(stored(bare).classifier, pixels).reshape(2, 8, 2, 8).mean(axis=(1, 3))
    assert np.unravel_index(quarters.argmax(), (2, 2)) == (0, 1)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_fine_tuned_model_is_stored_whole(bare, tiles, preset, monkeypatch):
    trained, save = [], ImageModel.save
    monkeypatch.setattr(
        ImageModel, "save", lambda model, folder: (trained.append(model), save(model, folder))
    )
    card = bare.imagery.train(**tiles, preset=preset, epochs=3)
    opened, pixels = (
        stored(bare).classifier,
        np.stack([picture(0.5, np.random.default_rng(0), 65)[:64, :64]]),
    )
    assert len(card.epochs) == 3
    assert opened.outputs(pixels) == pytest.approx(trained[0].classifier.outputs(pixels))
    before = Encoder(opened.encoder.recipe).state_dict()
    changed = {
        name for name, now in opened.encoder.state_dict().items() if not now.equal(before[name])
    }
    assert changed
    assert changed <= set(tuned_parameters(opened.encoder))
    assert (
        len(bare.imagery.classify(tiles["images"] / "t0.png", heat_maps=bare.file.parent / "heat"))
        == 1
    )


def test_other_weights_under_the_backbones_name_are_refused(bare, tiles, tmp_path):
    own = shutil.copytree(tiles["backbone"], tmp_path / "own")
    bare.imagery.train(**tiles | {"backbone": own})
    weights = {name: w + 1 for name, w in load_file(own / "model.safetensors").items()}
    save_file(weights, own / "model.safetensors")
    with pytest.raises(NotReadyError, match="not those that the model was trained with"):
        bare.imagery.classify(tiles["images"])


def test_the_batch_shrinks_when_memory_runs_out(backbone, monkeypatch):
    encoder, forward = Encoder(Recipe.of(backbone=str(backbone))), Encoder.forward

    def cramped(self, pixels, *arguments, **options):
        if len(pixels) > 3:
            raise torch.OutOfMemoryError
        return forward(self, pixels, *arguments, **options)

    monkeypatch.setattr(Encoder, "forward", cramped)
    encoder.batching.size = 8
    assert (len(encoder.embed(np.zeros((9, 64, 64, 3), np.uint8))), encoder.batching.size) == (9, 2)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
def test_cuda_gives_the_classes_of_the_cpu(bare, tiles):
    bare.imagery.train(**tiles)
    on_cuda, rng = stored(bare).classifier, np.random.default_rng(0)
    on_cpu = replace(on_cuda, encoder=Encoder(on_cuda.encoder.recipe, torch.device("cpu")))
    pixels = np.stack([picture(share, rng, 65)[:64, :64] for share in rng.random(100)])
    classes = [c.table(c.outputs(pixels))["class"] for c in (on_cuda, on_cpu)]
    assert (classes[0] == classes[1]).mean() >= 0.97


def test_the_default_backbone_learns_from_real_tiles(real_data, bare, tmp_path):
    labels = pd.read_csv(real_data / "imagery/socal_labels.csv", dtype=str)
    labels[labels["year"] == "2020"][::4].to_csv(tmp_path / "few.csv", index=False)
    images = real_data / "imagery/socal_tiles_2020.zip"
    card = bare.imagery.train(labels=tmp_path / "few.csv", images=images, views=1)
    assert (card.span, card.scores["spearman"] > 0.3) == (pytest.approx(153.6), True)
    with pytest.raises(InputError, match=r"10 m a pixel, and the model's is 0\.686 m"):
        bare.imagery.classify(real_data / "imagery/demmin_sentinel2_epsg32633.tif")
