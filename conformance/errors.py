"""What the project raises and warns of."""


class InputError(ValueError):
    """The call or a file is wrong. The command line prints the message as one line and exits 2."""


class ConformanceWarning(UserWarning):
    """A check passed, but not cleanly: precision is low, or some elements could not be judged."""
