"""Ten-fold bag accuracy on the classic multiple-instance sets."""

import numpy as np
from scipy.io import loadmat
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

FILES = {"musk1": "musk1norm", "elephant": "elephant_100x100", "tiger": "tiger_100x100"}
FLOORS = {"musk1": 0.78, "elephant": 0.73, "tiger": 0.73}


def ten_fold_accuracy(data_folder, estimator, name):
    """Scaling, the kernel's width and C all come from the training folds."""
    data = loadmat(data_folder / "mil" / f"{FILES[name]}_matlab.mat", spmatrix=False)
    X, ids, labels = data["features"].toarray(), data["bag_ids"].ravel(), data["labels"].toarray().ravel()
    bags, y = [X[ids == bag] for bag in np.unique(ids)], labels[np.unique(ids, return_index=True)[1]]
    kernel, costs = ("rbf", [1, 10, 100]) if name == "musk1" else ("linear", [0.01, 0.1, 1])
    inner, outer = (StratifiedKFold(n, shuffle=True, random_state=0) for n in (3, 10))
    tuned = GridSearchCV(estimator(kernel=kernel, standardize=True, random_state=0), {"C": costs}, cv=inner)
    return cross_val_score(tuned, bags, y, cv=outer).mean()
