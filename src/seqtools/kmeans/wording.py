"""A result in plain words, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import Any

# Below this, by Kaufman and Rousseeuw's rule of thumb, a silhouette shows no real structure.
_WEAK_SILHOUETTE = 0.25


def listed(names: Sequence[str], most: int) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], "...", names[-1]]
    return ", ".join(name if name.isprintable() else repr(name) for name in shown)


def findings(summary: dict[str, Any]) -> list[str]:
    k, silhouette = summary["k"], summary["silhouette"]
    clusters = f"{k:,} {'saved ' if summary['parameters']['assign'] else ''}cluster{'s' * (k > 1)}"
    lines = [f"{summary['assigned']:,} of {summary['rows']:,} rows are in {clusters}."]
    if reasons := summary["unassigned"]:
        counts = (f"{count:,} {reason.replace('_', ' ')}" for reason, count in reasons.items())
        lines[0] += f" Unassigned: {', '.join(counts)}."
    if summary["sweep"]:
        lines.append(_why_this_k(summary["sweep"], k))
    if summary["assigned"]:
        fit = f"The mean correlation with a row's centroid is {summary['mean_correlation']:.3f}."
        if silhouette is not None:
            fit += f" The mean silhouette is {silhouette:.3f}"
            fit += ", so the clusters are not well apart." if silhouette < _WEAK_SILHOUETTE else "."
        lines.append(fit)
    if summary["stability"] is not None:
        lines.append(
            f"This is the best of {summary['parameters']['restarts']} starts; its agreement with "
            f"the others is {summary['stability']:.2f} (adjusted Rand index, 1 if identical)."
        )
    return lines


def _why_this_k(trials: list[dict[str, Any]], k: int) -> str:
    silhouette_of = {trial["k"]: trial["silhouette"] for trial in trials if trial["k"] > 1}
    tried = list(silhouette_of)
    why = f"Chose k = {k} of {len(trials)} tried: it has the highest mean silhouette, "
    why += f"{silhouette_of.pop(k):.3f}"
    if silhouette_of:
        second = max(silhouette_of, key=silhouette_of.__getitem__)
        why += f" (next: {silhouette_of[second]:.3f} at k = {second})"
    if k == tried[-1] or k == tried[0] > 2:
        why += ". That is an end of the range, so a k beyond it may do better"
    return why + "."
