"""The exceptions of `onnxruntime.capi`, which callers catch by name."""

from sureshot._error import Error


class Fail(Error):
    """The compiler refuses the model, or a run was told to terminate."""


class InvalidArgument(Error):
    """A run's inputs, or the names of its outputs, are wrong."""


class InvalidProtobuf(Error):
    """The file is no ONNX model."""


class NoSuchFile(Error):
    """The model's path leads to no file."""


class NotImplemented(Error):
    """The model has an operator that Sureshot lacks."""


#: By name. Sureshot never raises the further ones.
ALL: dict[str, type[Error]] = {
    **{each.__name__: each for each in (Fail, InvalidArgument, InvalidProtobuf, NoSuchFile, NotImplemented)},
    **{
        name: type(name, (Error,), {})
        for name in (
            "EPFail",
            "EngineError",
            "InvalidGraph",
            "ModelLoaded",
            "NoModel",
            "NotFound",
            "RuntimeException",
        )
    },
}
