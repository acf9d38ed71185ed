"""CuPy's conjugate gradients, on Poisson's equation over a grid of 3,072 by 3,072.

The solver reads the residual back after each iteration. The operator is a stencil, because
cuSPARSE's default product may round differently from run to run. Without a GPU, SciPy stands in.
"""

from importlib import import_module
from typing import Any

from programs import Setting, Work


def start(setting: Setting) -> Work:
    arrays = import_module("cupy" if setting.on_gpu else "numpy")
    linalg = import_module(f"{'cupyx.' if setting.on_gpu else ''}scipy.sparse.linalg")
    side = setting.size(3072, 512)
    cells = side * side

    def laplacian(vector: Any) -> Any:
        grid = vector.reshape(side, side)
        result = 4.0 * grid
        result[1:] -= grid[:-1]
        result[:-1] -= grid[1:]
        result[:, 1:] -= grid[:, :-1]
        result[:, :-1] -= grid[:, 1:]
        return result.ravel()

    operator = linalg.LinearOperator((cells, cells), laplacian, dtype="float64")
    sources = arrays.sin(arrays.arange(cells, dtype="float64") ** 2)

    def work(steps: int) -> list[float]:
        # With no tolerance, it takes exactly this many iterations.
        solution, _ = linalg.cg(operator, sources, rtol=0.0, maxiter=steps)
        return list(solution[:: cells // 64].tolist())

    return work
