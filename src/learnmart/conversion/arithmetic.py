"""Transformers of numbers. The common ones are done in double precision, as scikit-learn does them.

In single precision, a scaled value can land on the other side of a tree's threshold.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer

from learnmart.conversion.flow import Conversion, Flow, refuse
from learnmart.conversion.general import add_general
from learnmart.graphs.writer import GraphWriter

_FUNCTIONS: dict[np.ufunc, str] = {
    np.log: "Log",
    np.log1p: "Log",
    np.sqrt: "Sqrt",
    np.abs: "Abs",
    np.exp: "Exp",
    np.expm1: "Exp",
}
_NORMS = {"l1": "ReduceSum", "l2": "ReduceL2", "max": "ReduceMax"}


def add_arithmetic(conversion: Conversion, stage: Any, flow: Flow) -> int:
    blueprint = conversion.blueprint
    if isinstance(stage, preprocessing.FunctionTransformer):
        _require_known(stage.func)
    source = conversion.numbers(flow)
    if isinstance(stage, SelectorMixin):
        return blueprint.select(source, stage.get_support(indices=True))
    if type(stage) in (PCA, IncrementalPCA, TruncatedSVD):
        weights = stage.components_.T
        if getattr(stage, "whiten", False):
            weights = weights / np.sqrt(stage.explained_variance_)
        mean = getattr(stage, "mean_", np.zeros(len(weights)))
        return blueprint.linear(source, weights, -mean @ weights, dtype=np.float64)
    if type(stage) is LinearDiscriminantAnalysis:
        weights = stage.scalings_[:, : stage._max_components]
        return blueprint.linear(
            source, weights, -getattr(stage, "xbar_", 0 * weights[:, 0]) @ weights, dtype=np.float64
        )
    only_divides = type(stage) in (preprocessing.MaxAbsScaler, preprocessing.StandardScaler)
    if only_divides and sparse.issparse(flow.sample):
        gains = 1 if stage.scale_ is None else 1 / stage.scale_
        return blueprint.select(source, np.arange(blueprint.size(source)), gains)

    graph, size = GraphWriter(), stage.transform(flow.sample[:1]).shape[1]
    # scikit-learn keeps to single precision when it is given that.
    given = flow.sample if sparse.issparse(flow.sample) else np.asarray(flow.sample[:1])
    precision = np.float32 if given.dtype == np.float32 else np.float64
    if (result := _write(graph, stage, precision)) is None:
        return add_general(conversion, stage, source, size)
    proto = graph.finish({"x": [blueprint.size(source)]}, result, size, takes=precision, gives=precision)
    return blueprint.graph(proto, [source])


def add_function(conversion: Conversion, source: int, function: Any) -> int:
    """One of a few NumPy functions, applied to each value."""
    _require_known(function)
    graph, size = GraphWriter(), conversion.blueprint.size(source)
    proto = graph.finish(
        {"x": [size]}, _apply(graph, function, np.float64), size, takes=np.float64, gives=np.float64
    )
    return conversion.blueprint.graph(proto, [source])


def add_interpolation(conversion: Conversion, source: int, xs: np.ndarray, ys: np.ndarray) -> int:
    """`np.interp` of one value, as a sum of ramps."""
    graph, xs, ys = GraphWriter(), xs.astype(float), ys.astype(float)
    along = graph.add("Div", graph.add("Sub", "x", xs), np.diff(xs, append=np.inf))
    rise = graph.add("MatMul", graph.add("Clip", along, 0.0, 1.0), np.diff(ys, append=0)[:, None])
    proto = graph.finish({"x": [1]}, graph.add("Add", rise, ys[0]), 1, takes=np.float64, gives=np.float64)
    return conversion.blueprint.graph(proto, [source])


def _require_known(function: Any) -> None:
    if not isinstance(function, np.ufunc) or function not in _FUNCTIONS:
        name = getattr(function, "__name__", type(function).__name__)
        refuse(
            f"calls the Python function {name!r}, and code is never published",
            "Apply it to the data beforehand, or use NumPy's log, log1p, exp, expm1, sqrt or abs",
        )


def _apply(graph: GraphWriter, function: np.ufunc, precision: type) -> str:
    x = graph.add(_FUNCTIONS[function], graph.add("Add", "x", precision(1)) if function is np.log1p else "x")
    return graph.add("Sub", x, precision(1)) if function is np.expm1 else x


def _write(graph: GraphWriter, stage: Any, precision: type) -> str | None:
    def chain(*operations: tuple[str, Any], start: str = "x") -> str:
        x = graph.add("Identity", start)
        for operator, operand in operations:
            x = x if operand is None else graph.add(operator, x, np.asarray(operand, precision))
        return x

    kind = type(stage)
    if kind is preprocessing.FunctionTransformer:
        return _apply(graph, stage.func, precision)
    if kind is preprocessing.StandardScaler:
        return chain(("Sub", stage.mean_ if stage.with_mean else None), ("Div", stage.scale_))
    if kind is preprocessing.RobustScaler:
        return chain(("Sub", stage.center_), ("Div", stage.scale_))
    if kind is preprocessing.MaxAbsScaler:
        low, high = (-1, 1) if getattr(stage, "clip", False) else (None, None)
        return chain(("Div", stage.scale_), ("Max", low), ("Min", high))
    if kind is preprocessing.MinMaxScaler:
        low, high = stage.feature_range if stage.clip else (None, None)
        return chain(("Mul", stage.scale_), ("Add", stage.min_), ("Max", low), ("Min", high))
    if kind is preprocessing.PowerTransformer and stage.method == "yeo-johnson":
        scaling = [("Sub", stage._scaler.mean_), ("Div", stage._scaler.scale_)] if stage.standardize else []
        return chain(*scaling, start=_yeo_johnson(graph, stage.lambdas_.astype(precision), precision))
    if kind is preprocessing.Binarizer:
        return graph.cast(chain(("Greater", stage.threshold)), precision)
    if kind is preprocessing.Normalizer:
        return _normalised(graph, "x", stage.norm, precision)
    if kind is TfidfTransformer and not stage.sublinear_tf:
        return _normalised(graph, chain(("Mul", getattr(stage, "idf_", None))), stage.norm, precision)
    return _impute(graph, stage, precision) if kind is SimpleImputer else None


def _yeo_johnson(graph: GraphWriter, lambdas: np.ndarray, precision: type) -> str:
    """sign(x) ((|x| + 1)^p - 1) / p, where p is λ, or 2 - λ below zero. A gap stays a gap."""
    one, power = precision(1), graph.add("Where", graph.add("Less", "x", precision(0)), 2 - lambdas, lambdas)
    grown = graph.add("Sub", graph.add("Pow", graph.add("Add", graph.add("Abs", "x"), one), power), one)
    return graph.add("Mul", graph.add("Sign", "x"), graph.add("Div", grown, power))


def _normalised(graph: GraphWriter, x: str, norm: str | None, precision: type) -> str:
    """A row of zeros, such as a text with no known word, stays as it is."""
    if norm is None:
        return x
    length = graph.add(_NORMS[norm], graph.add("Abs", x), [1])
    return graph.add("Div", x, graph.add("Max", length, precision(1e-30)))


def _impute(graph: GraphWriter, imputer: SimpleImputer, precision: type) -> str:
    mark, fill = imputer.missing_values, imputer.statistics_.astype(precision)
    gaps = graph.add("IsNaN", "x") if pd.isna(mark) else graph.add("Equal", "x", precision(mark))
    # A column that was empty in training has no statistic, and is dropped.
    blocks = [
        graph.add("Gather", graph.add("Where", gaps, fill, "x"), np.flatnonzero(~np.isnan(fill)), axis=1)
    ]
    if imputer.add_indicator:
        blocks.append(graph.add("Gather", graph.cast(gaps, precision), imputer.indicator_.features_, axis=1))
    return graph.add("Concat", *blocks, axis=1)
