"""What the model owes to each of its parts, to the number of stores, and to another city."""

from dataclasses import replace

import numpy as np

from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.effect import Parts, fit_effect
from urbankg.graphml.sites.evaluation.baselines import NO_GRAPH, Predictions, without_graph
from urbankg.graphml.sites.evaluation.splits import Split
from urbankg.graphml.sites.fit import Fitted, borrow, fit_category, fit_sites
from urbankg.graphml.sites.lessons import MIN_STORES
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.presets import Preset
from urbankg.progress import silent

OURS = "urbankg"
SHARES = (0.125, 0.25, 0.5)
FEW = 15
_BRANCHES = {
    "FC": (),
    "GCNN + FC": ("gcnn",),
    "s-GGNN + FC": ("ggnn",),
    "GCNN + SFE + FC": ("gcnn", "sfe"),
}


def ablation(split: Split, fitted: Fitted, preset: Preset, seed: int) -> Predictions:
    """The paper's table, then our own additions. FC is the dense network on the manual features."""
    view, lessons, model = split.view, fitted.lessons, fitted.model
    tested = split.inputs(model.vocabulary)

    def levelled(part: str, unseen: Parts, predicted: Parts) -> np.ndarray:
        level, _, _ = fit_category(view, lessons, lessons.inputs.table, getattr(unseen, part))
        return level(split.known, getattr(predicted, part))

    for name, branches in _BRANCHES.items():
        scale = Scale.fit(lessons.inputs.table, model.vocabulary.readable(view, branches))
        recipe = replace(preset.recipe, branches=branches)
        lesser = replace(preset, recipe=recipe, trees=1 if branches else preset.trees)
        effect, unseen = fit_effect(
            lessons, model.vocabulary, scale, lesser, start=None, seed=seed, progress=silent
        )
        predicted = effect.parts(tested.scaled(scale))
        yield name, levelled("network", unseen, predicted)
        if not branches:
            yield "FC + Boost", levelled("boosted", unseen, predicted)
    predicted = model.effect.parts(tested.scaled(model.scale))
    yield "GCNN + SFE + s-GGNN + FC", levelled("network", fitted.parts, predicted)
    yield "GCNN + SFE + s-GGNN + FC + Boost", levelled("boosted", fitted.parts, predicted)
    yield "Ridge on SFE alone", levelled("linear", fitted.parts, predicted)
    alone = fit_sites(view, replace(preset, all_categories=False), seed, silent)
    yield f"{OURS} without other categories", split.predict(alone.model)


def curve_point(split: Split, share: float, preset: Preset, seed: int) -> Predictions:
    """The other stores of the category stay in the graph, without their labels."""
    smaller = split.with_stores(round(share * split.view.is_example.sum()), seed)
    yield OURS, smaller.predict(fit_sites(smaller.view, preset, seed, silent).model)
    yield NO_GRAPH, without_graph(smaller, seed)


def curve_shares(splits: list[Split]) -> list[float]:
    """Those that leave enough stores at different addresses, with some to spare."""
    least = min(split.view.is_example.sum() for split in splits)
    return [share for share in SHARES if share * least >= 1.2 * MIN_STORES]


def transfer(split: Split, start: SiteModel, preset: Preset, seed: int) -> Predictions:
    """Another city's model, where this city has all its labels, few, or none."""
    stores = int(split.view.is_example.sum())
    cases = {
        "All visits": split,
        "Only the category's stores": split.with_stores(stores, seed, others=False),
        f"Only {FEW} stores": split.with_stores(FEW, seed, others=False),
    }
    for case, part in cases.items():
        if part is not split:
            yield f"{case}: {NO_GRAPH}", without_graph(part, seed)
            yield (
                f"{case}: trained here",
                part.predict(fit_sites(part.view, preset, seed, silent).model),
            )
        for name, fine_tune in {"as it is": False, "fine-tuned": True}.items():
            fitted = fit_sites(part.view, preset, seed, silent, start=start, fine_tune=fine_tune)
            yield f"{case}: {name}", part.predict(fitted.model)
    blind = split.with_stores(0, seed, others=False)
    yield "No visits: as it is", blind.predict(borrow(blind.view, start))
