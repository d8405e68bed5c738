"""An explanation's reasons, as text."""

import math
from typing import TYPE_CHECKING

from urbankg.cli.terminal import show

if TYPE_CHECKING:
    from urbankg.graphml.reasons import Reason


def factor(contribution: float) -> str:
    return f"x{math.exp(contribution):.2f}"


def reason_lines(reasons: list["Reason"], *, cypher: bool) -> list[str]:
    """For each reason, its sentence and first paths. With `cypher`, a mark for `show_cypher`."""
    texts = []
    for number, reason in enumerate(reasons, 1):
        mark = f" [{number}]" * cypher
        text = f"{factor(reason.contribution)} {reason.topic}: {reason.sentence}{mark}\n"
        for path in reason.paths[: 1 + cypher]:
            values = [n.value for n in path.nodes if n.value is not None and n.kind != "Region"]
            text += f"        {path.text}{f'  {values[0]:,.0f}' if values else ''}\n"
        texts.append(text)
    return texts


def show_cypher(reasons: list["Reason"]) -> None:
    for number, reason in enumerate(reasons, 1):
        show(f"\n[{number}] Cypher for the paths of {reason.topic}:\n{reason.cypher}")
