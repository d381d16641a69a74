"""The one exception that a caller's mistakes raise."""


class Error(Exception):
    """A model, a file or an input was refused."""


Error.__module__ = "sureshot"
