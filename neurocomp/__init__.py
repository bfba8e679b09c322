"""Compare vision models with brain data.

Each command of the command line is a function here, with the same option names. Importing that
function below is what registers a command.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurocomp.commands.adversarial import run_adversarial as run_adversarial
from neurocomp.commands.cache import run_cache as run_cache
from neurocomp.commands.cka import run_cka as run_cka
from neurocomp.commands.encode import run_encode as run_encode
from neurocomp.commands.features import run_features as run_features
from neurocomp.commands.fetch import run_fetch as run_fetch
from neurocomp.commands.glm import run_glm as run_glm
from neurocomp.commands.global_salience import run_global_salience as run_global_salience
from neurocomp.commands.invariance import run_invariance as run_invariance
from neurocomp.commands.layers import run_layers as run_layers
from neurocomp.commands.list import run_list as run_list
from neurocomp.commands.predict import run_predict as run_predict
from neurocomp.commands.prf_fit import run_prf_fit as run_prf_fit
from neurocomp.commands.prf_identify import run_prf_identify as run_prf_identify
from neurocomp.commands.regularization import run_regularization as run_regularization
from neurocomp.commands.rsa import run_rsa as run_rsa
from neurocomp.commands.salience import run_salience as run_salience
from neurocomp.commands.salience_train import run_salience_train as run_salience_train
from neurocomp.commands.searchlight import run_searchlight as run_searchlight
from neurocomp.commands.sweep import run_sweep as run_sweep
from neurocomp.commands.train import run_train as run_train
from neurocomp.errors import InputError as InputError
from neurocomp.options.specs import ModelSpec as ModelSpec
from neurocomp.version import __version__ as __version__

# These need NumPy, so each is imported from its module on first use.
_HOMES = {
    "Network": "networks.network",
    "RDMs": "labelled.rdms",
    "load_rdms": "formats.rdms.reading",
    "load_result": "commands.shared.loading",
}

if TYPE_CHECKING:
    from neurocomp import encoding as encoding
    from neurocomp import prf as prf
    from neurocomp import rsa as rsa
    from neurocomp.commands.shared.loading import load_result as load_result
    from neurocomp.formats.rdms.reading import load_rdms as load_rdms
    from neurocomp.labelled.rdms import RDMs as RDMs
    from neurocomp.networks.network import Network as Network
else:
    __all__ = ["InputError", "ModelSpec", "__version__", "encoding", "prf", "rsa", *_HOMES]
    __all__ += [name for name in dir() if name.startswith("run_")]

    def __getattr__(name: str) -> Any:
        if name in ("encoding", "prf", "rsa"):
            return import_module(f"neurocomp.{name}")
        if name in _HOMES:
            return getattr(import_module(f"neurocomp.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'neurocomp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
