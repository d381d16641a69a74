"""A layer as the prior knows it: one kernel's kind, its sizes, and what is fused before and after."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    CONV = "conv"
    LINEAR = "linear"  # with several groups, its input is attention's result, head by head
    GEMM = "gemm"  # a linear layer whose weights are stored transposed
    SCORES = "scores"  # attention's queries times keys
    MIX = "mix"  # attention's probabilities times values
    DEPTHWISE = "depthwise"
    MAX_POOL = "max_pool"
    AVERAGE_POOL = "average_pool"
    GLOBAL_POOL = "global_pool"
    SOFTMAX = "softmax"
    LAYER_NORM = "layer_norm"
    RMS_NORM = "rms_norm"
    MEAN = "mean"  # over the channels
    MAP = "map"  # nothing but its epilogue
    COPY = "copy"  # into a concatenation
    TRANSPOSE = "transpose"  # from channels last to channels first
    EMBEDDING = "embedding"


WEIGHTED = (Kind.CONV, Kind.LINEAR, Kind.GEMM)
ATTENTION = (Kind.SCORES, Kind.MIX)
WINDOWS = (Kind.DEPTHWISE, Kind.MAX_POOL, Kind.AVERAGE_POOL)


class Padding(StrEnum):
    NONE = "none"
    SAME = "same"  # half a window on each side
    END = "end"  # after the input only, as a pool that rounds up has it


@dataclass(frozen=True)
class Layer:
    """The first four sizes are the input's. A sequence has its tokens as the height.

    In attention the height counts queries, the width keys and the groups heads, which share the channels.
    """

    kind: Kind
    batch: int = 1
    height: int = 1
    width: int = 1
    channels: int = 1
    filters: int = 1  # the output's channels, for the kinds in WEIGHTED
    groups: int = 1
    window_height: int = 1
    window_width: int = 1
    stride: int = 1
    dilation: int = 1
    padding: Padding = Padding.NONE
    input_gap: int = 0  # other tensors' channels between two pixels, inside a concatenation
    output_gap: int = 0
    prologue: tuple[str, ...] = ()  # names from `steps.STEPS`
    epilogue: tuple[str, ...] = ()

    @property
    def reads_image(self) -> bool:
        return self.kind is Kind.CONV and self.channels <= 3

    @property
    def reach(self) -> tuple[int, int]:
        """The height and width that one window spans."""
        return (self.window_height - 1) * self.dilation + 1, (self.window_width - 1) * self.dilation + 1

    def margins(self, axis: int) -> tuple[int, int]:
        """The padding before and after the height (axis 0) or the width (1)."""
        overhang = self.reach[axis] - 1
        match self.padding:
            case Padding.NONE:
                return 0, 0
            case Padding.SAME:
                return overhang // 2, overhang - overhang // 2
            case Padding.END:
                return 0, max(overhang - ((self.height, self.width)[axis] - 1) % self.stride, 0)

    @property
    def output_sides(self) -> tuple[int, int]:
        height, width = (
            (side + sum(self.margins(axis)) - self.reach[axis]) // self.stride + 1
            for axis, side in enumerate((self.height, self.width))
        )
        return height, width

    @property
    def weights(self) -> int:
        """Counts only those of a contraction; the others' are few."""
        if self.kind not in WEIGHTED:
            return 0
        depth = self.channels // self.groups if self.kind is Kind.CONV else self.channels
        return self.filters * depth * self.window_height * self.window_width

    @property
    def multiply_adds(self) -> int:
        """A kind that multiplies nothing counts one for each element that it visits."""
        height, width = self.output_sides
        per_pixel = self.weights or self.channels * self.window_height * self.window_width
        return self.batch * height * width * per_pixel

    @property
    def activations(self) -> int:
        """The elements of the input or of the output, whichever has more, gaps included."""
        if self.kind in ATTENTION:
            tokens = max(self.height, self.width) * (self.channels + self.input_gap)
            return self.batch * max(self.groups * self.height * self.width, tokens)
        height, width = self.output_sides
        written = (
            height * width * ((self.filters if self.kind in WEIGHTED else self.channels) + self.output_gap)
        )
        return self.batch * max(self.height * self.width * (self.channels + self.input_gap), written)
