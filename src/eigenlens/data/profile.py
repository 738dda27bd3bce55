"""What is known of a data set before any of it is read."""

from dataclasses import dataclass

from eigenlens.arrays import Array, DType, epsilon

# Below this many entries a sparse block is multiplied by SciPy, which spares loading Numba.
COMPILED_ENTRIES = 50_000
# From this density on, a sparse block's cross products are faster on dense tiles.
DENSE_PRODUCTS_FROM = 0.06


@dataclass(frozen=True, slots=True)
class Profile:
    """The shape, storage and column names of some rows."""

    n_rows: int
    n_columns: int
    dtype: DType
    entries: int
    """How many values are stored."""
    sparse: bool = False
    weighted: bool = False
    on_disk: bool = False
    """Whether the values are mapped from a file, and so must not be copied."""
    names: tuple[str, ...] | None = None
    resolutions: Array | None = None
    """Each column's rounding unit, where the columns came in different dtypes."""
    places: Array | None = None
    """Each row's number in its table file, or the name of the column that it was."""

    @property
    def resolution(self) -> Array | float:
        """The relative spacing of the values, for all columns or for each."""
        return epsilon(self.dtype) if self.resolutions is None else self.resolutions

    def column(self, index: int) -> str:
        """How a message refers to a column."""
        return f"Column {index}" if self.names is None else f'Column "{self.names[index]}"'

    def row(self, index: int) -> str:
        """How a message refers to a row."""
        if self.places is None:
            return f"row index {index}"
        place = self.places[index]
        return f'observation "{place}"' if isinstance(place, str) else f"row {place}"

    @property
    def exact_in_single(self) -> bool:
        """Whether float32 cross products are free of rounding, as they are for 8-bit values."""
        return self.dtype.itemsize == 1 and not self.sparse and not self.weighted
