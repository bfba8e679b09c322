"""Networks, and the features that they give for images.

`zoo` names a model, `runner` makes it ready to run, and `features` streams its layers' outputs.
`rdms` and `export` consume that stream. Those two, `zoo`, `settings` and `extraction` import torch
only to compute.
"""
