"""Functions that set up parts of ONNX Runtime which Sureshot does not have."""


def set_default_logger_severity(level: int) -> None:
    """Sureshot has no log."""


def set_default_logger_verbosity(level: int) -> None:
    """Sureshot has no log."""


def disable_telemetry_events() -> None:
    """Sureshot has no telemetry."""


def enable_telemetry_events() -> None:
    """Sureshot has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Sureshot needs no library of NVIDIA's to be loaded beforehand."""
