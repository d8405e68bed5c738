"""The settings of an image model."""

from dataclasses import dataclass, replace

from urbankg.errors import InputError, suggest


@dataclass(frozen=True)
class Recipe:
    preset: str
    backbone: str
    views: int
    """How many turned and mirrored copies of a picture are averaged."""
    epochs: int
    """Of fine-tuning. With 0 the backbone is frozen."""
    classes: int = 5
    seed: int = 0

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @classmethod
    def of(cls, preset: str = "default", **changes: str | int | None) -> "Recipe":
        """A preset, with those `changes` that are not None."""
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. {suggest(preset, PRESETS)}")
        given = {name: value for name, value in changes.items() if value is not None}
        recipe = replace(PRESETS[preset], **given)  # type: ignore[arg-type]
        limits = {
            "2 to 5 classes": 2 <= recipe.classes <= 5,
            "1, 2, 4 or 8 views": recipe.views in (1, 2, 4, 8),
            f"{recipe.is_paper:d} to 1,000 epochs": recipe.is_paper <= recipe.epochs <= 1_000,
            "a seed from 0 to 2^30": 0 <= recipe.seed <= 2**30,
        }
        for limit in (limit for limit, kept in limits.items() if not kept):
            raise InputError(f"Choose {limit}.")
        return recipe


PRESETS = {
    "default": Recipe("default", "vit_small_patch14_dinov2.lvd142m", views=4, epochs=0),
    "paper": Recipe("paper", "vgg16.tv_in1k", views=1, epochs=50),
}
