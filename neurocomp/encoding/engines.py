"""The two costly operations of ridge, on the CPU or a GPU. Both take and return NumPy arrays."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocomp.stats.kernels import Kernel

_WORTH_NUMBA = 100  # rows of a matrix, below which starting numba costs more than it saves
_TORCH_SETTINGS = threading.Lock()  # They are the whole process's, so threads must take turns.


@Kernel
def _eigh_beside_other_threads(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same LAPACK routine as SciPy's, which would hold up all other threads meanwhile."""
    return np.linalg.eigh(gram)


class Engine:
    """Computes on the CPU, with NumPy and SciPy."""

    def product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The matrix product a b."""
        return a @ b

    def eigh(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A symmetric matrix's eigenvalues in rising order, and its eigenvectors as columns."""
        if gram.dtype == np.float64:
            return np.linalg.eigh(gram)
        if len(gram) >= _WORTH_NUMBA and threading.current_thread() is not threading.main_thread():
            return _eigh_beside_other_threads(gram)
        from scipy.linalg import eigh  # NumPy would work in double precision, at half the speed.

        return eigh(gram, driver="evd", check_finite=False)


@dataclass(frozen=True)
class TorchEngine(Engine):
    """Computes on one of torch's devices, such as "cuda:0"."""

    device: str

    def product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        from neurocomp.devices import exact_arithmetic

        left, right = self._sent(a), self._sent(b)
        with _TORCH_SETTINGS, exact_arithmetic(left.device):
            return (left @ right).cpu().numpy()

    def eigh(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import torch

        values, vectors = torch.linalg.eigh(self._sent(gram))
        return values.cpu().numpy(), vectors.cpu().numpy()

    def _sent(self, x: np.ndarray) -> Any:
        import torch

        # A transposed array is sent as it lies in memory, which spares a slow copy on the CPU.
        if x.flags.f_contiguous and not x.flags.c_contiguous:
            return self._sent(x.T).T
        return torch.from_numpy(np.require(x, requirements=["C", "W"])).to(self.device)


def engine_on(device: str) -> Engine:
    """The engine for a device's name. Apple's GPUs have no eigensolver, so they get the CPU's."""
    if device == "cpu":
        return Engine()
    from neurocomp.devices import pick_device

    chosen = pick_device(device)
    return TorchEngine(str(chosen)) if chosen.type == "cuda" else Engine()
