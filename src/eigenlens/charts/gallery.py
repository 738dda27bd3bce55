"""Components as pictures."""

import numpy as np

from eigenlens.arrays import Array
from eigenlens.charts.components import Components
from eigenlens.data.inputs.pictures import quantized
from eigenlens.errors import InputError

MOST_PICTURES = 23  # With the mean, they fill four rows of six.


def gallery(components: Components, places: list[int]) -> list[tuple[str, Array]]:
    """Titled 8-bit pictures: the mean, and each component with 0 as middle grey."""
    if (shape := components.picture) is None:
        raise InputError("The model's rows are not known to be pictures. Pass shape=(28, 28), say.")
    found = []
    if components.preprocessing.centres and not components.curved:
        mean = components.preprocessing.invert(np.zeros(len(components.variables)))
        found.append(("Mean", quantized(mean, mean.min(), mean.max())))
    for at in places:
        peak = float(np.abs(pattern := components.patterns[at]).max())
        title = components.titles[at] + (", left out" if at >= components.kept else "")
        found.append((title, quantized(pattern, -peak, peak)))
    return [(title, opaque(pixels.reshape(shape))) for title, pixels in found]


def opaque(picture: Array) -> Array:
    """Without a fourth channel, whose transparency would hide the others."""
    return picture[..., :3] if picture.ndim == 3 else picture
