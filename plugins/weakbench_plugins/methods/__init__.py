"""Named pipelines. Each TOML file beside this module holds one family, as tables of a suite's method keys."""

import tomllib
from pathlib import Path
from typing import Any

import weakbench


@weakbench.hookimpl
def weakbench_methods() -> dict[str, Any]:
    families = sorted(Path(__file__).parent.glob("*.toml"))
    return {
        name: preset for file in families for name, preset in tomllib.loads(file.read_text("utf-8")).items()
    }


@weakbench.hookimpl
def weakbench_defaults() -> dict[str, str]:
    return {
        "dataset": "auto",
        "features": "hog",
        "pretrained_features": "dinov2",
        "names": "siglip",
        "bags": "kmeans",
        "noise_filter": "loo",
        "review_filter": "belonging",
        "named_review_filter": "guided-belonging",
        "classifier": "linear-svm",
        "noisy_method": "robust",
        "named_method": "guided",
        "index": "exact",
        "large_index": "ivf-pq",
        "plain_search": "vlad-search",
    }
