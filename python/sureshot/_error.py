"""The one exception that a caller's mistakes raise."""


class Error(Exception):
    """A model, a file or an input was refused."""

    __slots__ = ()  # laid out as `Exception` is, so that it can take that place among another class's bases


Error.__module__ = "sureshot"
