"""Has requests that arrive together take each step together, and not one whole way after another.

The processor then finds a step's code in its caches, which saves up to a quarter of their cost.
"""

import types
from collections.abc import Generator

from server.intake import Intake


@types.coroutine
def in_stride(intake: Intake) -> Generator[None, None, None]:
    """Await this between two steps. The others catch up meanwhile, if there are any."""
    if intake.is_crowded:
        yield
