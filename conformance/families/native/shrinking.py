"""The shrink passes of a fitted model's trial, and the complexity that they reduce."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from conformance.core.case import select_items
from conformance.core.trial import Trial
from conformance.families.native.case import NativeCase
from conformance.families.native.causes import SIMPLEST_ESTIMATORS, list_factors, replace_spec
from conformance.generation.shrinking import generate_deletions, get_number_complexity, shrink_index
from conformance.models.notation import Cells

_Trial = Trial[NativeCase]


def compute_complexity(trial: _Trial) -> tuple[float, ...]:
    case, spec = trial.case, trial.case.spec
    return (
        len(list_factors(case)),
        case.feature_count,
        len(spec.y),
        case.row_count,
        spec.round_count,
        spec.copy_count,
        sum(get_number_complexity(value) for row in spec.X for value in row if value is not None),
        sum(map(get_number_complexity, spec.y)),
        trial.index,
    )


def _shrink_factors(trial: _Trial) -> Iterator[_Trial]:
    spec = trial.case.spec
    for removed in spec.options:
        options = tuple(option for option in spec.options if option is not removed)
        yield replace_spec(trial, options=options)
    yield replace_spec(trial, is_classifier=False)
    if spec.is_classifier:
        yield replace_spec(trial, y=tuple(float(label > 0) for label in spec.y))
    yield replace_spec(trial, estimator=SIMPLEST_ESTIMATORS[spec.kind])
    yield replace_spec(trial, categorical=())


def _select_data(trial: _Trial, features: Sequence[int], rows: Sequence[int]) -> _Trial:
    """Return `trial` on the columns `features`, with a model fitted to the training `rows`."""
    case, spec = trial.case, trial.case.spec
    spec = replace(
        spec,
        X=tuple(select_items(spec.X[index], features) for index in rows) if spec.X else (),
        y=select_items(spec.y, rows),
        categorical=tuple(features.index(j) for j in spec.categorical if j in features),
    )
    background = tuple(select_items(row, features) for row in case.background)
    case = replace(case, spec=spec, x=select_items(case.x, features), background=background)
    feature_order = tuple(features.index(j) for j in trial.feature_order if j in features)
    return replace(trial, case=case, feature_order=feature_order)


def _shrink_features(trial: _Trial) -> Iterator[_Trial]:
    """Keep the training rows that agree on the deleted features, so that a grid stays a grid."""
    case, training_rows = trial.case, trial.case.spec.X
    if not training_rows:
        for count in (case.feature_count * 3 // 4, case.feature_count - 4):
            if count > 1:
                yield _select_data(trial, range(count), [*range(count), case.feature_count])
        return
    for kept in generate_deletions(case.feature_count):
        deleted = [feature for feature in range(case.feature_count) if feature not in kept]
        for reference_row in (case.x, training_rows[0], training_rows[-1]):
            fixed_values = select_items(reference_row, deleted)
            rows = [
                index
                for index, row in enumerate(training_rows)
                if select_items(row, deleted) == fixed_values
            ]
            if len(rows) > 1:
                yield _select_data(trial, kept, rows)


def _shrink_training_rows(trial: _Trial) -> Iterator[_Trial]:
    """Delete duplicates or one level. A level of x or the background must not become unseen."""
    case = trial.case
    training_rows, features = case.spec.X, range(case.feature_count)
    if not training_rows:
        return
    candidates = [sorted({row: index for index, row in enumerate(training_rows)}.values())]
    for feature in features:
        used_levels = [row[feature] for row in (case.x, *case.background)]
        column = [row[feature] for row in training_rows]
        for level in dict.fromkeys(value for value in column if value not in used_levels):
            candidates.append([index for index, value in enumerate(column) if value != level])
    for rows in candidates:
        if len(rows) > 1:
            yield _select_data(trial, features, rows)


def _shrink_counts(trial: _Trial) -> Iterator[_Trial]:
    """Reduce the background rows, the boosting rounds and the copies of the training rows."""
    case = trial.case
    for kept in generate_deletions(case.row_count):
        yield replace(trial, case=replace(case, background=select_items(case.background, kept)))
    for round_count in range(1, case.spec.round_count):
        yield replace_spec(trial, round_count=round_count)
    yield replace_spec(trial, copy_count=1)


def _shrink_levels(trial: _Trial) -> Iterator[_Trial]:
    """Replace each value by its rank in its column. A missing value is ranked last, or kept."""
    case = trial.case
    if not case.spec.X:
        return
    columns = zip(case.x, *case.background, *case.spec.X, strict=True)
    column_levels = [sorted({value for value in column if value is not None}) for column in columns]

    def rank_value(value: float | None, levels: list[float], keeps_missing: bool) -> float | None:
        if value is None:
            return None if keeps_missing else float(len(levels))
        return float(levels.index(value))

    def rank_row(row: Cells, keeps_missing: bool) -> Cells:
        pairs = zip(row, column_levels, strict=True)
        return tuple(rank_value(value, levels, keeps_missing) for value, levels in pairs)

    for keeps_missing in (False, True):
        ranked_case = replace(
            case,
            spec=replace(case.spec, X=tuple(rank_row(row, keeps_missing) for row in case.spec.X)),
            x=rank_row(case.x, keeps_missing),
            background=tuple(rank_row(row, keeps_missing) for row in case.background),
        )
        yield replace(trial, case=ranked_case)


def _shrink_targets(trial: _Trial) -> Iterator[_Trial]:
    if trial.case.spec.is_classifier:
        return
    y = np.array(trial.case.spec.y)
    for targets in (y > np.median(y), y - y.min(), 1 + (y > np.median(y))):
        yield replace_spec(trial, y=tuple(map(float, targets)))


SHRINK_PASSES = (
    _shrink_factors,
    _shrink_levels,
    shrink_index,
    _shrink_features,
    _shrink_training_rows,
    _shrink_counts,
    _shrink_targets,
)
