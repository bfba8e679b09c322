"""rsatoolbox's two-factor bootstrap, set up to do the job that ours does."""

import io
from contextlib import redirect_stderr

import numpy as np
from rsatoolbox.inference import eval_dual_bootstrap
from rsatoolbox.model import ModelFixed, ModelWeighted
from rsatoolbox.rdm import RDMs
from scipy.optimize import nnls
from scipy.stats import zscore


def fit_nnls(model, data, method, pattern_idx, pattern_descriptor):
    """SciPy's NNLS, because rsatoolbox 0.3.2's own `fit_regress_nn` can loop for ever."""
    layers = model.rdm_obj.subsample_pattern(pattern_descriptor, pattern_idx).dissimilarities
    valid = ~np.isnan(layers[0])
    x, y = layers[:, valid], zscore(data.dissimilarities[:, valid], axis=1).mean(axis=0)
    return nnls((x - x.mean(axis=1, keepdims=True)).T, y)[0]


def dual_bootstrap(models, brain, draws, image_folds, subject_folds, seed):
    """rsatoolbox's result for `models`, a dict of (layers, pairs). Single RDMs are not fitted."""
    np.random.seed(seed)  # noqa: NPY002 - rsatoolbox draws from the global state
    if all(len(layers) == 1 for layers in models.values()):
        theirs, options = [ModelFixed(name, RDMs(x)) for name, x in models.items()], {}
    else:
        theirs = [ModelWeighted(name, RDMs(x)) for name, x in models.items()]
        options = {"fitter": fit_nnls, "k_pattern": image_folds, "k_rdm": subject_folds}
    with redirect_stderr(io.StringIO()):  # its progress bar
        return eval_dual_bootstrap(theirs, RDMs(brain), "tau-a", N=draws, **options)
