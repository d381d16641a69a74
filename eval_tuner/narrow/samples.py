"""Real text and real photographs, from packages that come with them."""

import importlib.metadata
from pydoc_data.topics import topics

import numpy as np
from numpy.typing import NDArray

from scripting.extras import require

PHOTOGRAPHS = (
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "motorcycle_left.png",
    "rocket.jpg",
)
SIDE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's colours


def paragraphs(count: int, fewest_words: int) -> list[str]:
    """Prose from all over Python's language reference."""
    blocks = [block for _, topic in sorted(topics.items()) for block in topic.split("\n\n")]
    prose = [block.split() for block in blocks if block[:1].isalpha() and block.endswith(".")]
    distinct = list(dict.fromkeys(" ".join(words) for words in prose if len(words) >= fewest_words))
    return distinct[:: max(len(distinct) // count, 1)][:count]


def photographs() -> list[NDArray[np.float32]]:
    """scikit-image's, each as a batch of one for a classifier of ImageNet."""
    require("photographs", "skimage", "PIL", alone=True)
    from PIL import Image, ImageOps

    images = []
    for name in PHOTOGRAPHS:
        path = importlib.metadata.distribution("scikit-image").locate_file(f"skimage/data/{name}")
        pixels = np.asarray(ImageOps.fit(Image.open(str(path)).convert("RGB"), (SIDE, SIDE))) / 255
        images.append(
            np.ascontiguousarray(((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None], np.float32)
        )
    return images
