"""Checks vcl's sparse files against SciPy.

`scipy_files.py write FOLDER` has SciPy write the samples that are kept in files/tests/scipy.
`scipy_files.py read FILE...` prints the type, shape and entries that SciPy finds in each file.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import io, sparse


def write(folder: Path) -> None:
    dense = np.zeros((4, 6))
    dense[[0, 0, 1, 3, 3], [0, 5, 2, 1, 4]] = [1, 2, -3, 4, 5]
    csr = sparse.csr_array(dense)
    for name in ["csr", "csc", "coo", "dia"]:
        sparse.save_npz(folder / f"{name}.npz", csr.asformat(name))
    blocks = csr.tobsr(blocksize=(2, 3))
    sparse.save_npz(folder / "bsr.npz", blocks)
    blocks.data = np.asfortranarray(blocks.data)
    sparse.save_npz(folder / "bsr_fortran.npz", blocks)
    sparse.save_npz(folder / "csr_integers.npz", sparse.csr_matrix(dense.astype(np.int8)))

    wide = csr.astype(np.float32)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    sparse.save_npz(folder / "csr_int64_stored.npz", wide, compressed=False)
    places = ([3, 0, 1, 3, 0, 3], [4, 5, 2, 1, 0, 4])
    repeats = sparse.coo_array(([2.0, 2, -3, 4, 1, 3], places), shape=(4, 6))
    sparse.save_npz(folder / "coo_repeats.npz", repeats)
    io.mmwrite(folder / "coordinate.mtx", csr)
    io.mmwrite(folder / "array.mtx", dense)

    sparse.save_npz(folder / "bad_complex.npz", csr.astype(np.complex64))
    sparse.save_npz(folder / "bad_rank.npz", sparse.coo_array(np.ones((2, 2, 2))))
    csr.indices[2] = 6
    sparse.save_npz(folder / "bad_index.npz", csr)


def read(path: str) -> None:
    matrix = (sparse.load_npz(path) if path.endswith(".npz") else io.mmread(path)).tocoo()
    print(matrix.dtype, *matrix.shape)
    for row, col, value in zip(matrix.row, matrix.col, matrix.data, strict=True):
        print(row, col, float(value))


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
    else:
        for argument in sys.argv[2:]:
            read(argument)
