"""Which of a table's rows or columns of dissimilarities are RDMs."""

import re
from collections.abc import Sequence

import numpy as np

from neurocomp.errors import InputError, listing
from neurocomp.formats.tables.columns import heading_key

# These patterns match a heading's `heading_key`, which for `n_trials` is ntrials.
_STATISTIC = re.compile(
    r"(n|num|number)(of)?(trial|subject|sub|obs|observation|rep|repeat|repetition|run|rating"
    r"|rater|voxel|sample|session|participant)?s?|counts?|trials|weights?|df|dof|rank|[tz]"
    r"|(dist|distance|dissimilarity)?(se|sem|sd|std|stdev|stderr|var|variance|error)"
    r"|[pq](val|value|adj|fdr|corr|corrected|unc)?|[tz](stat|value|score)|sig|significant"
    r"|(ci|ci95)(lo|low|lower|hi|high|upper)?|lower|upper"
    r"|pair(id|index|no|number)?|index|idx|id|row|col|column|time|onset|trial|block"
    r"|(mean)?rt(mean)?|reliability"
)
_MEASURE = re.compile(
    r"(mean|average)?(d|dist|distance|dissim|dissimilarity|similarity|value|rdm|rating|score)"
    r"|mean|average|avg|median|total|sum|correlation|euclidean|cosine|mahalanobis|crossnobis"
)
_SIMILARITY = re.compile(r"(mean|average)?sim(ilarity)?(rating|score)?")
_SUBJECT = re.compile(r"(s|p|sub|subj|subject|participant)\d+")


def pick_rdms(names: Sequence[str], values: np.ndarray) -> list[int]:
    """Find the rows of `values`, (names, pairs), that are RDMs, going by their names.

    Counts, error bars, p-values and the like are left out. The rest must be alike, as subjects or
    layers are, or else the table is refused.
    """
    keys = [*map(heading_key, names)]
    kept = [k for k, key in enumerate(keys) if not _STATISTIC.fullmatch(key)]
    are_short = all(key.isalpha() and len(key) <= 3 for key in keys) and "d" not in keys
    are_initials = are_short and (len(kept) > 1 or all(map(str.isupper, names)))
    if are_initials or not kept:  # SE and SD may be people, beside BE and KO.
        return [*range(len(names))]

    if len(kept) == 1 and _SIMILARITY.fullmatch(keys[kept[0]]):
        raise InputError(
            f"Its values are headed {names[kept[0]]}. Give dissimilarities, such as the highest "
            "possible similarity less each, and head them `distance`."
        )
    is_whole = (values == np.round(values)).all(axis=1)
    oddities = [
        [k for k in kept if is_whole[k] and keys[k].startswith(("same", "within", "between"))],
        [k for k in kept if _MEASURE.fullmatch(keys[k]) and not are_short],
        [k for k in kept if is_whole[k] and values[k].min() > 0 and not is_whole[kept].all()],
    ]
    if sum(bool(_SUBJECT.fullmatch(keys[k])) for k in kept) > 1:
        oddities.append([k for k in kept if not _SUBJECT.fullmatch(keys[k])])
    if len(kept) > 1 and (odd := next(filter(None, oddities), None)):
        raise InputError(
            f"Of its values {listing(names[k] for k in kept)}, {listing(names[k] for k in odd)} "
            "may not be a subject or layer like the rest. Keep only the RDMs, and name them alike."
        )
    return kept
