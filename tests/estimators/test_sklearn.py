import pickle

import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks as checks
from tables import close, trips

import catfold as cf

pytestmark = pytest.mark.filterwarnings("ignore::catfold.errors.CatfoldWarning")
SUPERVISED = [cf.TargetEncoder(), cf.TableEncoder()]
OTHERS = [cf.FrequencyEncoder(), cf.OrdinalEncoder(), cf.OneHotEncoder()]
WITHOUT_HOLDOUT = [
    cf.TargetEncoder(cv=None, smooth=5),
    cf.TableEncoder(features=["target", "frequency"], crosses=None, cv=None, smooth=5),
]


def expected_failures(encoder):
    if getattr(encoder, "cv", None) is None:
        return {}
    return {
        "check_transformer_general": "fit_transform is cross-fitted",
        "check_transformer_data_not_an_array": "fit_transform is cross-fitted",
        "check_sample_weight_equivalence_on_dense_data": "a weight is not a repeated row",
    }


@checks.parametrize_with_checks(
    SUPERVISED + WITHOUT_HOLDOUT + OTHERS, expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("encoder", SUPERVISED + OTHERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_get_feature_names_out_error,
    ],
)
def test_checks_that_check_estimator_leaves_out(encoder, check):
    check(type(encoder).__name__, clone(encoder).set_params(columns="all"))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_grid_search_over_a_pipeline(table):
    data = trips()
    columns = ColumnTransformer([("levels", cf.TargetEncoder("all"), ["state", "city", "shop"])])
    search = GridSearchCV(
        make_pipeline(columns, Ridge()), {"columntransformer__levels__smooth": [0.5, "auto"]}, cv=3
    )
    search.fit(table(data), data.amount)
    assert search.best_score_ > 0.3
    assert list(search.best_estimator_[:-1].get_feature_names_out()) == [
        "levels__state",
        "levels__city",
        "levels__shop",
    ]
    close(
        pickle.loads(pickle.dumps(search)).predict(table(data[:5])), search.predict(table(data[:5]))
    )


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups_reach_the_encoder(routing):
    data = trips()
    X, extras = data[["city", "shop"]], {"sample_weight": data.weight, "groups": data.school}
    expected = cf.TargetEncoder().fit_transform(X, data.amount, **extras)
    with sklearn.config_context(enable_metadata_routing=routing):
        if routing:
            step = ColumnTransformer(
                [
                    (
                        "levels",
                        cf.TargetEncoder().set_fit_request(sample_weight=True, groups=True),
                        list(X),
                    )
                ]
            )
        else:
            step, extras = (
                cf.TargetEncoder(),
                {f"targetencoder__{name}": value for name, value in extras.items()},
            )
        close(make_pipeline(step).fit_transform(X, data.amount, **extras), expected)


def test_set_output_with_a_later_frame_of_other_columns():
    encoder = clone(cf.WoEEncoder("city").set_output(transform="polars")).fit(trips(), "late")
    assert encoder.transform(trips()[["city"]]).schema == {"city": pl.Float64}
