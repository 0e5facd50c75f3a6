"""One or more real models for each row of the table in docs/models.md, keyed by that row's first cell."""

import numpy as np
from sklearn import ensemble as en
from sklearn import linear_model as lm
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, chi2
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import FeatureUnion, make_union
from sklearn.pipeline import make_pipeline as chain
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.models.recipes import FEW, LIGHT, XG, columns, each, forest, lightgbm, logistic, scaled, xgboost

CONVERTS = {
    "Pipelines, ColumnTransformer, FeatureUnion, grid searches": [
        *each("mixed", 3, chain(columns(), logistic()), GridSearchCV(chain(columns(), logistic()), {}, cv=2)),
        (
            "whole",
            2,
            chain(
                make_column_transformer(
                    (pre.OneHotEncoder(), make_column_selector(dtype_exclude="number")),
                    remainder="passthrough",
                ),
                forest(),
            ),
        ),
        (
            "mixed",
            2,
            chain(
                columns(pre.OneHotEncoder(sparse_output=False)).set_output(transform="pandas"),
                make_column_transformer((PCA(2), slice(0, 4)), remainder="passthrough"),
                logistic(),
            ),
        ),
        (
            "array",
            2,
            chain(
                make_column_transformer((pre.OneHotEncoder(), [2]), ("drop", [0]), remainder="passthrough"),
                logistic(),
            ),
        ),
        (
            "numbers",
            2,
            chain(
                FeatureUnion(
                    [("a", PCA(2, whiten=True)), ("b", "passthrough")], transformer_weights={"a": 3}
                ),
                logistic(),
            ),
        ),
    ],
    "SimpleImputer, on numbers or strings": [
        ("gaps", 2, chain(SimpleImputer(strategy="median", add_indicator=True), forest())),
        *each(
            "mixed",
            2,
            *(
                chain(
                    columns(
                        chain(
                            SimpleImputer(strategy=how, add_indicator=flags),
                            pre.OneHotEncoder(handle_unknown="ignore"),
                        )
                    ),
                    logistic(),
                )
                for how, flags in [("most_frequent", False), ("most_frequent", True), ("constant", False)]
            ),
        ),
    ],
    "OneHotEncoder, OrdinalEncoder, TargetEncoder": [
        (form, 3, chain(columns(encoder), forest()))
        for form, encoder in [
            ("mixed", pre.OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist")),
            ("typed", pre.OneHotEncoder(drop="first", handle_unknown="ignore")),
            ("mixed", pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
            ("mixed", pre.TargetEncoder()),
        ]
    ],
    "Standard, min-max, robust and max-abs scalers": [
        *each(
            "gaps",
            3,
            *(
                chain(scaler, forest())
                for scaler in (
                    pre.StandardScaler(),
                    pre.MinMaxScaler(clip=True),
                    pre.RobustScaler(),
                    pre.MaxAbsScaler(),
                    chain(pre.StandardScaler(), pre.PowerTransformer()),
                )
            ),
        ),
        ("single", 3, chain(pre.StandardScaler(), forest())),
    ],
    "PCA, TruncatedSVD, feature selection": [
        ("numbers", 2, chain(VarianceThreshold(), SelectKBest(k=2), PCA(2), logistic())),
        ("numbers", 3, chain(LinearDiscriminantAnalysis(), logistic())),
        *each("numbers", 2, RFE(forest()), *scaled(chain(KMeans(3, random_state=0), logistic()))),
        *each(
            "text",
            2,
            chain(TfidfVectorizer(), TruncatedSVD(5), logistic()),
            chain(CountVectorizer(), SelectKBest(chi2, k=9), pre.MaxAbsScaler(), logistic()),
            chain(TfidfVectorizer(), TruncatedSVD(5), pre.Normalizer(), logistic()),
            chain(CountVectorizer(), SelectKBest(chi2, k=2), TfidfTransformer(), logistic()),
        ),
    ],
    "PolynomialFeatures, Normalizer, PowerTransformer, KBinsDiscretizer": each(
        "numbers",
        0,
        *(
            chain(stage, lm.Ridge())
            for stage in (
                pre.PolynomialFeatures(),
                *(pre.Normalizer(norm) for norm in ("l1", "l2", "max")),
                pre.Binarizer(threshold=1),
                pre.PowerTransformer(),
                pre.KBinsDiscretizer(3, strategy="uniform"),
            )
        ),
    ),
    "FunctionTransformer with NumPy's log, log1p, exp, expm1, sqrt or abs": each(
        "numbers",
        2,
        *(chain(pre.FunctionTransformer(function), logistic()) for function in (np.log1p, np.sqrt, np.abs)),
    ),
    "TfidfVectorizer, CountVectorizer, TfidfTransformer": [
        *each(
            "text",
            2,
            *(
                chain(TfidfVectorizer(**options), logistic())
                for options in (
                    {},
                    {"sublinear_tf": True, "stop_words": "english", "ngram_range": (1, 2)},
                    {
                        "analyzer": "char_wb",
                        "ngram_range": (2, 4),
                        "strip_accents": "unicode",
                        "max_features": 90,
                    },
                    {
                        "lowercase": False,
                        "token_pattern": r"\b\w+\b",
                        "norm": "l1",
                        "use_idf": False,
                        "binary": True,
                    },
                )
            ),
        ),
        ("text", 2, chain(CountVectorizer(), TfidfTransformer(smooth_idf=False), forest())),
        ("text", 2, chain(make_union(TfidfVectorizer(), CountVectorizer(analyzer="char")), logistic())),
        (
            "noted",
            2,
            chain(
                make_column_transformer((TfidfVectorizer(), "note"), (pre.StandardScaler(), ["age"])),
                logistic(),
            ),
        ),
    ],
    "Linear models and linear SVMs": [
        *each(
            "numbers",
            3,
            *scaled(lm.SGDClassifier("log_loss", random_state=0), lm.RidgeClassifier(), svm.LinearSVC()),
        ),
        *each("numbers", 0, lm.LinearRegression(), lm.Lasso(0.01), lm.PoissonRegressor(), svm.LinearSVR()),
        ("text", 2, chain(TfidfVectorizer(), svm.SVC(kernel="linear"))),
    ],
    "Naive Bayes, discriminant analysis, MLPs": [
        *each(
            "text",
            2,
            *(
                chain(CountVectorizer(), bayes())
                for bayes in (nb.MultinomialNB, nb.ComplementNB, nb.BernoulliNB)
            ),
        ),
        *each(
            "numbers",
            3,
            nb.GaussianNB(),
            LinearDiscriminantAnalysis(),
            QuadraticDiscriminantAnalysis(),
            *scaled(MLPClassifier(8, max_iter=20, random_state=0)),
        ),
        *each("numbers", 0, *scaled(MLPRegressor(hidden_layer_sizes=8, max_iter=20, random_state=0))),
    ],
    "Decision trees, forests, extra trees": [
        *each("gaps", 3, DecisionTreeClassifier(), forest(), en.ExtraTreesClassifier(**FEW)),
        *each("numbers", 0, DecisionTreeRegressor(), en.RandomForestRegressor(**FEW)),
    ],
    "GradientBoosting, HistGradientBoosting, AdaBoost, Bagging": [
        *each(
            "numbers",
            3,
            en.GradientBoostingClassifier(**FEW),
            en.AdaBoostClassifier(**FEW),
            en.BaggingClassifier(**FEW),
        ),
        ("numbers", 2, en.GradientBoostingClassifier(loss="exponential", **FEW)),
        *each(
            "numbers",
            0,
            en.GradientBoostingRegressor(**FEW),
            en.HistGradientBoostingRegressor(loss="poisson", max_iter=8),
        ),
        ("gaps", 2, en.HistGradientBoostingClassifier(max_iter=8)),
        ("typed", 3, en.HistGradientBoostingClassifier(max_iter=8)),
        (
            "mixed",
            2,
            chain(
                columns(pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)),
                en.HistGradientBoostingClassifier(max_iter=8, categorical_features=[3, 4]),
            ),
        ),
    ],
    "Soft voting, stacking, one against the rest, sigmoid or isotonic calibration": [
        (
            "mixed",
            3,
            en.VotingClassifier(
                [("a", chain(columns(), forest())), ("b", chain(columns(), logistic()))],
                voting="soft",
                weights=[1, 3],
            ),
        ),
        (
            "numbers",
            2,
            lambda: en.StackingClassifier(
                [("a", forest()), ("b", lightgbm.LGBMClassifier(**LIGHT))], cv=2, passthrough=True
            ),
        ),
        *each("numbers", 3, OneVsRestClassifier(logistic()), CalibratedClassifierCV(svm.LinearSVC(), cv=2)),
        ("text", 2, CalibratedClassifierCV(chain(TfidfVectorizer(), svm.LinearSVC()), cv=2)),
        *(
            ("mixed", classes, CalibratedClassifierCV(chain(columns(), member), method=method, cv=2))
            for classes, member, method in [
                (2, forest(), "sigmoid"),
                (3, forest(), "isotonic"),
                (2, svm.LinearSVC(), "isotonic"),
                (3, en.GradientBoostingClassifier(**FEW), "sigmoid"),
            ]
        ),
        *each(
            "gaps",
            3,
            lambda: CalibratedClassifierCV(lightgbm.LGBMClassifier(**LIGHT), cv=2),
            lambda: CalibratedClassifierCV(xgboost.XGBClassifier(**XG), cv=2),
            lambda: OneVsRestClassifier(xgboost.XGBClassifier(**XG)),
        ),
        ("numbers", 3, en.StackingClassifier([("a", forest()), ("b", *scaled(lm.RidgeClassifier()))], cv=2)),
    ],
    "TransformedTargetRegressor with a scaler or a logarithm": each(
        "numbers",
        0,
        TransformedTargetRegressor(func=np.log1p, inverse_func=np.expm1),
        TransformedTargetRegressor(transformer=pre.StandardScaler()),
    ),
    "LightGBM": [
        *each(
            "typed",
            3,
            lambda: lightgbm.LGBMClassifier(**LIGHT),
            lambda: lightgbm.LGBMClassifier(class_weight="balanced", **LIGHT),
        ),
        (
            "array",
            2,
            lambda: lightgbm.LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LIGHT),
        ),
        ("gaps", 0, lambda: lightgbm.LGBMRegressor(objective="poisson", **LIGHT)),
        ("text", 2, lambda: chain(TfidfVectorizer(), lightgbm.LGBMClassifier(**LIGHT))),
    ],
    "XGBoost, also after sparse one-hot or TF-IDF": [
        ("typed", 3, lambda: xgboost.XGBClassifier(enable_categorical=True, max_cat_to_onehot=1, **XG)),
        ("mixed", 2, lambda: chain(columns(sparse_threshold=1), xgboost.XGBClassifier(**XG))),
        ("text", 2, lambda: chain(TfidfVectorizer(), xgboost.XGBClassifier(**XG))),
        *each(
            "gaps",
            0,
            lambda: xgboost.XGBRegressor(**XG),
            lambda: xgboost.XGBRegressor(objective="reg:gamma", **XG),
            lambda: xgboost.XGBRFRegressor(**XG),
        ),
    ],
}

HOLDS_ROWS = {
    "Nearest neighbours, kernel SVMs, Gaussian processes": [
        *each("numbers", 3, *scaled(KNeighborsClassifier(), svm.SVC())),
        *each(
            "numbers",
            0,
            *scaled(KNeighborsRegressor(), svm.SVR(), GaussianProcessRegressor(alpha=0.1)),
        ),
    ],
}

REFUSED = {
    "Your own functions and classes": [
        ("numbers", 2, chain(pre.FunctionTransformer(lambda x: x * 2), logistic())),
        ("text", 2, chain(TfidfVectorizer(tokenizer=str.split), logistic())),
        ("numbers", 2, chain(type("Mine", (pre.StandardScaler,), {})(), logistic())),
    ],
    "Token patterns with groups, alternatives or two repeats": each(
        "text",
        2,
        *(
            chain(TfidfVectorizer(token_pattern=pattern), logistic())
            for pattern in (r"(?:\w+)+", r"\w+|!", r"\w+\w+")
        ),
    ),
    "HashingVectorizer, SplineTransformer, hard voting, moved thresholds": [
        ("text", 2, chain(HashingVectorizer(n_features=64), logistic())),
        ("numbers", 0, chain(pre.SplineTransformer(), lm.Ridge())),
        *each(
            "numbers",
            2,
            en.VotingClassifier([("a", forest()), ("b", logistic())]),
            FixedThresholdClassifier(logistic(), threshold=0.2),
        ),
    ],
    "LightGBM's linear trees; XGBoost's dart and gblinear": each(
        "numbers",
        0,
        lambda: lightgbm.LGBMRegressor(linear_tree=True, **LIGHT),
        lambda: xgboost.XGBRegressor(booster="gblinear", **XG),
        lambda: xgboost.XGBRegressor(booster="dart", rate_drop=0.5, **XG),
    ),
}
