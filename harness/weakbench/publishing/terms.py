"""The words of a published board, and what they mean."""

from weakbench.statistics.comparison import in_points

METRIC_NAMES = {
    "error_f1": "F1 of wrong labels",
    "map": "mAP",
    "map_plain": "plain mAP",
    "top1": "top-1 accuracy",
    "top5_error": "top-5 error",
    "selection_auroc": "selection AUROC",
}
METRIC_MEANINGS = {
    "accuracy": "the share of test images that are named rightly, averaged over the classes",
    "category_accuracy": "the accuracy of the category that the predicted subcategory belongs to",
    "error_f1": "how well the dropped and relabelled training images match the wrongly labelled ones",
    "map": "mean average precision, which is 100 if all relevant images are ranked before any other",
    "map_plain": "the precision at each relevant image, averaged without interpolation",
    "selection_auroc": "the chance that a rightly labelled training image is preferred to a wrongly labelled one",
    "selection_precision": "the share of the kept training images whose label is right",
    "selection_recall": "the share of the rightly labelled training images that are kept",
    "top1": "the share of all test images that are named rightly",
    "top5_error": "the share of test images whose class is not among the five likeliest",
}
TIED = (
    "Tied: can't be told from the best at the 5% level, which is a lack of evidence and no proof of equality."
)


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " "))


def verdict_meanings(margin: float) -> dict[str, str]:
    return {
        "held": "the lead's whole 95% interval is above 0",
        "reversed": "it is below 0, so the other method is the better one",
        "equivalent": f"it includes 0 and stays within {in_points(margin)}",
        "undecided": "none of these: the seeds and test images don't settle it",
    }
