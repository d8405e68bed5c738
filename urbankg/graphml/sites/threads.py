"""How many OpenMP threads a prediction uses."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

FEW = 8


def threads_for(rows: int) -> AbstractContextManager[object]:
    """For a few rows, waking further threads costs more than they save. It binds only this
    thread."""
    if rows > FEW:
        return nullcontext()
    torch.get_num_threads()  # Or torch would set this thread's number at its first product.
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
