"""Networks and their activations. `zoo`, `settings` and `features` import torch only to compute."""
