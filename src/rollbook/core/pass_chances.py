"""The unbiased estimator of pass@k (Chen et al., 2021)."""

import numpy as np


def pass_chances(tries: np.ndarray, passes: np.ndarray, k: int) -> np.ndarray:
    """1 - C(n - c, k) / C(n, k) for each prompt, with c passes in n tries. No n is below k."""
    fails = (tries - passes).astype(np.int64)
    if k == 1:
        return 1 - fails / tries
    # In logarithms, as the binomial coefficients of a thousand completions overflow.
    log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, tries.max(initial=0) + 1))))
    of_fails, of_all = (log_factorials[n] - log_factorials[np.maximum(n - k, 0)] for n in (fails, tries))
    return np.where(fails < k, 1.0, 1 - np.exp(of_fails - of_all))
