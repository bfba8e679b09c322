"""Compare vision models with brain data.

Each command of the command line is a function here, with the same option names.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurocomp.errors import InputError
from neurocomp.version import __version__

if TYPE_CHECKING:
    from neurocomp import prf, rsa
    from neurocomp.api import (
        Network,
        RDMs,
        load_rdms,
        load_result,
        run_adversarial,
        run_cache,
        run_cka,
        run_features,
        run_fetch,
        run_glm,
        run_global_salience,
        run_invariance,
        run_list,
        run_prf_fit,
        run_prf_identify,
        run_regularization,
        run_rsa,
        run_salience,
        run_salience_train,
        run_searchlight,
        run_sweep,
        run_train,
    )

__all__ = [
    "InputError",
    "Network",
    "RDMs",
    "__version__",
    "load_rdms",
    "load_result",
    "prf",
    "rsa",
    "run_adversarial",
    "run_cache",
    "run_cka",
    "run_features",
    "run_fetch",
    "run_glm",
    "run_global_salience",
    "run_invariance",
    "run_list",
    "run_prf_fit",
    "run_prf_identify",
    "run_regularization",
    "run_rsa",
    "run_salience",
    "run_salience_train",
    "run_searchlight",
    "run_sweep",
    "run_train",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import neurocomp` and `--help` are instant."""
    if name in ("prf", "rsa"):
        return import_module(f"neurocomp.{name}")
    if name in __all__:
        return getattr(import_module("neurocomp.api"), name)
    raise AttributeError(f"module 'neurocomp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
