"""What the commands on sites share."""

from typing import Annotated

import typer

from urbankg.cli.terminal import say

Category = Annotated[str, typer.Option(help='The kind of store, such as "Coffee Shop".')]
Brand = Annotated[str | None, typer.Option(help="The chain that the new store would belong to.")]
Size = Annotated[
    float | None, typer.Option(help="The new store's size, if the model allows for it.")
]


def say_if_blind(brand: str | None) -> None:
    if brand:
        say(
            f"Note: this model cannot see {brand}. To choose real sites, train it without a "
            "holdout."
        )
