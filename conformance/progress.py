"""How a long job tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, and how many of how many steps are done


def no_progress(stage: str, done: int, total: int) -> None:
    pass
