"""The last stage of a pipeline: what gives the probabilities or the value."""

import copy
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, naive_bayes, svm, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

from learnmart.conversion import boosters
from learnmart.conversion.arithmetic import add_function, add_interpolation
from learnmart.conversion.flow import Conversion, Flow, refuse
from learnmart.conversion.general import add_general
from learnmart.conversion.transformers import follow, stages_of
from learnmart.models.blueprint import Link
from learnmart.models.trees import Tree, add_histogram_boosting, add_trees

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_FOLDED = (linear_model.LogisticRegression, linear_model.LinearRegression, linear_model.Ridge, svm.LinearSVC)
_LOG_LINKED = (linear_model.PoissonRegressor, linear_model.GammaRegressor, linear_model.TweedieRegressor)


def add_predictor(conversion: Conversion, model: Any, flow: Flow) -> int:
    """The step that gives what `predict_proba` gives or, for a regression, `predict`."""
    *transformers, last = stages_of(model)
    if transformers and type(transformers[-1]) is StandardScaler and type(last) in _FOLDED:
        last = _unscaled(last, transformers.pop())
    flow = follow(conversion, transformers, flow)
    blueprint = conversion.blueprint
    if has_several_labels(last):
        return blueprint.join([_response(conversion, each, flow) for each in last.estimators_])
    if isinstance(last, FixedThresholdClassifier | TunedThresholdClassifierCV):
        refuse("moves its threshold", "Publish the model inside it, and set one with `learnmart tune`")
    if isinstance(last, RFE):
        return add_predictor(conversion, last.estimator_, follow(conversion, [last], flow))
    if boosters.is_booster(last):
        return boosters.add_booster(conversion, last, flow)
    if isinstance(last, ensemble.VotingClassifier | ensemble.VotingRegressor):
        return _vote(conversion, last, flow)
    if isinstance(last, ensemble.StackingClassifier | ensemble.StackingRegressor):
        return _stack(conversion, last, flow)
    if isinstance(last, TransformedTargetRegressor):
        return _untransformed(conversion, add_predictor(conversion, last.regressor_, flow), last.transformer_)
    if isinstance(last, ensemble.BaggingClassifier | ensemble.BaggingRegressor):
        bags = zip(last.estimators_, last.estimators_features_, strict=True)
        numbers = Flow(flow.sample, step=conversion.numbers(flow))
        return _average(
            conversion,
            [add_predictor(conversion, bag, numbers.narrowed(blueprint, own)) for bag, own in bags],
        )
    pairs = last.calibrated_classifiers_ if isinstance(last, CalibratedClassifierCV) else []
    if pairs and last.method != "temperature" and _has_plain_scores(pairs[0].estimator):
        return _average(conversion, [_calibrated(conversion, pair, flow) for pair in pairs])
    if isinstance(last, OneVsRestClassifier) and all(map(is_linear, last.estimators_)):
        scores = blueprint.join([_linear(conversion, each, flow) for each in last.estimators_])
        return blueprint.probabilities(scores, "sigmoid" if hasattr(last, "predict_proba") else "softmax")
    if isinstance(last, OneVsRestClassifier) and hasattr(last, "predict_proba"):
        shares = blueprint.join([_response(conversion, each, flow) for each in last.estimators_])
        return blueprint.probabilities(shares, "share")
    if isinstance(last, _HISTOGRAMS):
        scores = add_histogram_boosting(blueprint, _numbered(conversion, last, flow), last)
        if last.loss in ("poisson", "gamma"):
            return add_function(conversion, scores, np.exp)
        return blueprint.probabilities(scores) if is_classifier(last) else scores
    scores, link = _scores(conversion, last, flow)
    return blueprint.probabilities(scores, link) if is_classifier(last) else scores


def has_several_labels(model: Any) -> bool:
    """Whether it has a classifier of 0 and 1 for each label."""
    if isinstance(last := stages_of(model)[-1], MultiOutputClassifier):
        return all(each.tolist() == [0, 1] for each in last.classes_)
    return isinstance(last, OneVsRestClassifier) and bool(last.multilabel_)


def is_linear(model: Any) -> bool:
    """Whether the model's scores are a weighted sum of its features, and nothing more is needed."""
    if isinstance(model, svm.SVC | svm.NuSVC | svm.SVR | svm.NuSVR):
        plain = not is_classifier(model) or (len(model.classes_) == 2 and not hasattr(model, "predict_proba"))
        return model.kernel == "linear" and plain
    family = type(model).__module__.startswith("sklearn.linear_model") or isinstance(
        model, svm.LinearSVC | svm.LinearSVR
    )
    return family and hasattr(model, "coef_")


def _scores(conversion: Conversion, model: Any, flow: Flow) -> tuple[int, Link]:
    blueprint, source = conversion.blueprint, conversion.numbers(flow)
    if is_linear(model) and getattr(model, "loss", None) != "modified_huber":
        scores = _linear(conversion, model, flow)
        if isinstance(model, _LOG_LINKED) and type(model._base_loss.link).__name__ == "LogLink":
            scores = add_function(conversion, scores, np.exp)
        one_against_rest = isinstance(model, linear_model.SGDClassifier) and model.loss == "log_loss"
        return scores, "sigmoid" if one_against_rest else "softmax"
    if type(model) in (naive_bayes.MultinomialNB, naive_bayes.ComplementNB):
        prior = model.class_log_prior_ if type(model) is naive_bayes.MultinomialNB else 0
        return blueprint.linear(source, model.feature_log_prob_.T, prior, dtype=np.float64), "softmax"
    if isinstance(model, _TREES + _FORESTS):
        members = getattr(model, "estimators_", [model])
        trees = [_tree(member, 1 / len(members)) for member in members]
        base = np.zeros(trees[0].values.shape[1])
        if not is_classifier(model):
            # The trees' sum comes out in single precision, so a large shared offset is kept out of it.
            shared = [np.clip(0, each.values.min(), each.values.max()) for each in trees]
            trees = [each._replace(values=each.values - own) for each, own in zip(trees, shared, strict=True)]
            base += np.sum(shared)
        return add_trees(blueprint, source, trees, base, rounded=True), "share"
    if isinstance(model, _BOOSTING) and model.init in (None, "zero"):
        # With exponential loss, the score is half of the log odds.
        factor = 2 if model.loss == "exponential" else 1
        trees = [
            _tree(member, factor * model.learning_rate, k)
            for (_, k), member in np.ndenumerate(model.estimators_)
        ]
        base = factor * model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
        return add_trees(blueprint, source, trees, base, rounded=True), "softmax"
    scores = add_general(conversion, model, source, len(getattr(model, "classes_", [0])))
    return scores, "share"


def _unscaled(model: Any, scaler: StandardScaler) -> Any:
    """A copy of a linear model that does the scaler's work too, which spares two passes over the rows."""
    model = copy.copy(model)
    model.coef_ = model.coef_ / (1 if scaler.scale_ is None else scaler.scale_)
    model.intercept_ = model.intercept_ - (model.coef_ @ scaler.mean_ if scaler.with_mean else 0)
    return model


def _linear(conversion: Conversion, model: Any, flow: Flow) -> int:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    source = conversion.numbers(flow)
    return conversion.blueprint.linear(source, np.atleast_2d(weights).T, model.intercept_, dtype=np.float64)


def _tree(model: Any, factor: float, output: int = 0) -> Tree:
    nodes = model.tree_
    values = factor * nodes.value[:, 0]
    left, right = nodes.children_left, nodes.children_right
    return Tree(nodes.feature, nodes.threshold, left, right, nodes.missing_go_to_left, values, output)


def _numbered(conversion: Conversion, booster: Any, flow: Flow) -> int:
    """Histogram boosting numbers its categories itself, and moves them to the front."""
    if booster._preprocessor is None:
        return conversion.numbers(flow)
    blocks, encoder = [], booster._preprocessor.named_transformers_["encoder"]
    for wanted, stages in ((booster.is_categorical_, [encoder]), (~booster.is_categorical_, [])):
        if wanted.any():
            branch = flow.narrowed(conversion.blueprint, np.flatnonzero(wanted))
            blocks.append(conversion.numbers(follow(conversion, stages, branch)))
    return conversion.blueprint.join(blocks)


def _average(conversion: Conversion, members: list[int], weights: Any = None) -> int:
    blueprint = conversion.blueprint
    shares = np.ones(len(members)) if weights is None else np.array(weights, float)
    mixing = np.kron(shares[:, None] / shares.sum(), np.eye(blueprint.size(members[0])))
    return blueprint.linear(blueprint.join(members), mixing, dtype=np.float64)


def _vote(conversion: Conversion, voting: Any, flow: Flow) -> int:
    if getattr(voting, "voting", "soft") == "hard":
        refuse("takes a hard vote, which gives no probabilities", "Set voting='soft'")
    members = [add_predictor(conversion, member, flow) for member in voting.estimators_]
    return _average(conversion, members, voting._weights_not_none)


def _stack(conversion: Conversion, stacking: Any, flow: Flow) -> int:
    blueprint, blocks = conversion.blueprint, []
    for member, method in zip(
        stacking.estimators_, [m for m in stacking.stack_method_ if m != "drop"], strict=True
    ):
        scored = method == "decision_function" and _has_plain_scores(member)
        if is_classifier(member) and method != "predict_proba" and not scored:
            refuse("stacks a classifier without probabilities", "Stack classifiers that have predict_proba")
        blocks.append(_response(conversion, member, flow, scored=scored))
    step = blueprint.join([*blocks, conversion.numbers(flow)] if stacking.passthrough else blocks)
    return add_predictor(
        conversion, stacking.final_estimator_, Flow(stacking.transform(flow.sample), step=step)
    )


def _has_plain_scores(model: Any) -> bool:
    """Whether `_response` can give its `decision_function`, if it has one."""
    last = stages_of(model)[-1]
    boosted = boosters.is_booster(last) or (type(last) in _BOOSTING + _HISTOGRAMS and last.loss == "log_loss")
    return is_linear(last) or boosted or not hasattr(model, "decision_function")


def _response(conversion: Conversion, member: Any, flow: Flow, *, scored: bool = False) -> int:
    """What a member passes on: its scores or else its probabilities, and of two only the second."""
    *transformers, last = stages_of(member)
    if scored and is_linear(last):
        return _linear(conversion, last, follow(conversion, transformers, flow))
    blueprint, block = conversion.blueprint, add_predictor(conversion, member, flow)
    if scored:
        return blueprint.source(block)
    return blueprint.select(block, np.array([1])) if blueprint.size(block) == 2 else block


def _calibrated(conversion: Conversion, pair: Any, flow: Flow) -> int:
    blueprint = conversion.blueprint
    scores = _response(conversion, pair.estimator, flow, scored=hasattr(pair.estimator, "decision_function"))
    if pair.method == "sigmoid":
        slopes, shifts = np.array([(each.a_, each.b_) for each in pair.calibrators]).T
        scores = blueprint.linear(scores, np.diag(-slopes), -shifts, dtype=np.float64)
        return blueprint.probabilities(scores, "sigmoid")
    shares = []
    for place, curve in enumerate(pair.calibrators):
        heights = curve.y_thresholds_.clip(1e-12)  # where all are zero, the classes share equally
        score = blueprint.select(scores, np.array([place]))
        shares.append(add_interpolation(conversion, score, curve.X_thresholds_, heights))
    return blueprint.probabilities(blueprint.join(shares), "share")


def _untransformed(conversion: Conversion, values: int, transformer: Any) -> int:
    if isinstance(transformer, FunctionTransformer):
        return (
            add_function(conversion, values, transformer.inverse_func) if transformer.inverse_func else values
        )
    if not isinstance(transformer, StandardScaler | MinMaxScaler | RobustScaler):
        refuse(f"transforms its target with {type(transformer).__name__}", "Use a scaler, or log1p and expm1")
    (zero,), (one,) = transformer.inverse_transform(np.array([[0.0], [1.0]]))
    return conversion.blueprint.linear(values, np.array([one - zero]), zero, dtype=np.float64)
