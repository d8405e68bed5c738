"""How long work reports on itself, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
WRITING = "Writing the graph"
"""The stage at which a job is not stopped, as that would leave half a load."""


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""
