"""The error that users see."""


class InputError(ValueError):
    """Something the user gave is wrong. The message names the file, line and cause."""
