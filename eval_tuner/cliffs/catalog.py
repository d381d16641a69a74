"""All the cases, by family."""

from collections.abc import Callable, Iterator

from eval_tuner.cliffs import elementwise, layers, networks
from eval_tuner.cliffs.case import Case

FAMILIES: dict[str, Callable[[int], Iterator[Case]]] = {
    "elementwise": elementwise.elementwise,
    "movement": elementwise.movement,
    "products": layers.products,
    "convolutions": layers.convolutions,
    "pools": layers.pools,
    "reductions": layers.reductions,
    "recurrent": layers.recurrent,
    "audio": networks.audio,
    "upsampling": networks.upsampling,
    "volumes": networks.volumes,
    "detection": networks.detection,
    "graphs": networks.graphs,
}
SIZES = (1, 10)
