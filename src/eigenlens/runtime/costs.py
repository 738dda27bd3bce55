"""The coefficients of the cost model, in seconds on two cores of a current x86 processor.

They only choose between routes that give the same answer, so only their ratios matter.
``python -m benchmarks.fit_costs`` measures them on the machine at hand.
"""

from eigenlens.arrays import DOUBLE, INT16, SINGLE

# For each floating-point operation of a product with its own transpose, another product, and a QR.
SYRK_FLOP = {DOUBLE: 1 / 110e9, SINGLE: 1 / 240e9, INT16: 1 / 360e9}
GEMM_FLOP = {DOUBLE: 1 / 105e9, SINGLE: 1 / 270e9}
QR_FLOP = 1 / 25e9

# For each dense value that is read, or converted to the other precision.
READ_ENTRY = {DOUBLE: 0.35e-9, SINGLE: 0.12e-9}
CONVERT_ENTRY = 0.3e-9
# For each stored value of a sparse matrix, and for each pair of them in one row.
SPARSE_ENTRY = 1.0e-9
SPARSE_PAIR = 2.5e-9

# A whole eigendecomposition takes EIGH_CUBE d³ + EIGH_SQUARE d².
EIGH_CUBE, EIGH_SQUARE = 0.4e-10, 4e-8
# For each entry of a formed matrix: to centre and scale it, and to multiply by a few vectors.
FORMED_FINISH, FORMED_PRODUCT = 2e-8, 2.5e-10

# The overheads of a pass over the data, and of an iteration.
PASS, ITERATION = 6e-5, 1.5e-4
# For each byte of a file that the system has cached. A disk is slower, but favours the same routes.
FILE_BYTE = 1e-10
# Dask's scheduling of a pass, and of each of its tasks.
DASK_PASS, DASK_TASK = 0.02, 0.002

# One value of a kernel takes KERNEL_VALUE, and more for each column, or for each stored value.
KERNEL_VALUE, KERNEL_COLUMN, KERNEL_CITYBLOCK_COLUMN = 0.4e-9, 1e-11, 1.5e-10
KERNEL_CALLABLE = 3e-6
# For reading a value that was kept.
KERNEL_READ = 0.1e-9

# Loading Numba, and the number of fits that a program is taken to spread that over.
_NUMBA_LOAD, _FITS = 0.4, 16
one_fit = False


def expect_one_fit() -> None:
    """For a process that ends after one fit, and so should load no library for a small gain."""
    global one_fit
    one_fit = True


def numba_load() -> float:
    """A fit's part in loading Numba. Results repeat, so it is the same once Numba is loaded."""
    return _NUMBA_LOAD if one_fit else _NUMBA_LOAD / _FITS
