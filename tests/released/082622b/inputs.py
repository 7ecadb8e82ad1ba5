"""The examples on which release 082622b fitted the models of this folder."""

import numpy as np
from scipy import sparse


def inputs():
    """For each kind of data, 48 examples and their labels. The first 44 were fitted."""
    rng = np.random.RandomState(0)
    Y = (rng.random_sample((48, 3)) < 0.4).astype(float)
    centres = 2 * rng.normal(size=(3, 5))
    bags = [np.vstack([np.zeros((2, 5)), centres[y == 1]]) for y in Y]
    bags = [bag + rng.normal(size=bag.shape) for bag in bags]
    rows = Y @ centres + rng.normal(size=(48, 5))
    rates = np.repeat(np.eye(3), 10, axis=1)
    text = [rng.poisson(0.1 + np.vstack([np.zeros((1, 30)), rates[y == 1]])) for y in Y]
    text = [sparse.csr_array(counts, dtype=float) for counts in text]
    # Only a matrix of over four million cells stays sparse in a fit.
    wide = sparse.csr_array(np.array([bag.sum(axis=0) for bag in text]))
    wide.resize(48, 100_000)
    few_known = np.where(np.arange(48)[:, None] < 18, Y, np.nan)
    classes = np.where(Y[:, 0] == 1, "yes", "no")
    return {
        "dense_bags": (bags, Y),
        "sparse_text": (text, Y),
        "dense_rows": (rows, Y),
        "sparse_rows": (wide, Y),
        "unlabelled_bags": (bags, few_known),
        "unlabelled_rows": (rows, few_known),
        "two_classes_bags": (bags, classes),
        "two_classes_rows": (rows, classes),
    }


def outputs(model, X):
    """What a model says of the last four examples."""
    X = X[44:]
    methods = ["decision_function", "predict_proba", "predict"]
    found = {name: getattr(model, name)(X) for name in methods}
    if isinstance(X, list):
        found["instance_scores"] = np.vstack(model.instance_scores(X))
    return found
