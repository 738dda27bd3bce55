"""Charts of a fitted model. Each takes ``ax=``, and returns the matplotlib Axes that it drew on.

Components go by name, or by the number in it: ``components=(1, 3)`` is PC1 and PC3.
"""

from eigenlens.plot.components import learning_curve, scree, stability
from eigenlens.plot.pictures import gallery, reconstructions
from eigenlens.plot.rows import biplot, outliers, scores, sources
from eigenlens.plot.variables import correlation_circle, loadings

__all__ = [
    "biplot",
    "correlation_circle",
    "gallery",
    "learning_curve",
    "loadings",
    "outliers",
    "reconstructions",
    "scores",
    "scree",
    "sources",
    "stability",
]
