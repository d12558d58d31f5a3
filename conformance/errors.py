"""The one error that is the caller's to mend."""


class InputError(ValueError):
    """The call or a file is wrong. The command line prints the message as one line and exits 2."""
