"""A feature and a part that the routes have never heard of."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from engines import collected
from tables import close, trips

import catfold as cf
from catfold.features.feature import Feature, Need
from catfold.features.output import Lookup, Output
from catfold.features.registry import FEATURES
from catfold.keys.parts import Part
from catfold.keys.registry import PARTS

DATA = trips()


class Events(Feature):
    """It has no values of its own for training rows."""

    name = "events"

    @property
    def needs(self):
        return {Need.LABELS}

    def outputs(self, field, tallies):
        lookup = Lookup(field.key, np.append(tallies.labelled[field.key].total.sums, 0))
        return [Output(field.output_name(self), self.name, field.name, (lookup,), "int16")]


class Last(Part):
    kind = "last"

    @property
    def name(self):
        return f"{self.column}_last"

    def array(self, cells):
        return pc.utf8_slice_codeunits(cells.cast(pa.large_string()), -1)

    def one(self, cell):
        return str(cell)[-1]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FEATURES, Events.name, Events)
    monkeypatch.setitem(PARTS, Last.kind, Last)


def test_they_work_on_every_source_and_in_a_record(lazy):
    rows = DATA.assign(city=DATA.city.where(DATA.id % 9 > 0))
    expected = rows.groupby(rows.city.str[-1].fillna("")).late.transform("sum")
    encoder = cf.TableEncoder(Last("city"), features="events", cv=None)
    close(encoder.fit_transform(rows, "late").city_last_events, expected)
    result = encoder.fit_transform(lazy(pa.Table.from_pandas(rows)), "late")
    close(collected(result).city_last_events, expected)
    encoder = pickle.loads(pickle.dumps(encoder))
    close(
        pd.DataFrame(map(encoder.transform_one, rows.to_dict("records"))).city_last_events, expected
    )
    with pytest.raises(cf.CatfoldError, match=r"ONNX cannot compute Last"):
        encoder.to_onnx()


@pytest.mark.parametrize("cv", [5, "ordered", cf.Past("day")], ids=repr)
def test_a_feature_that_would_show_a_row_its_label_is_refused(cv):
    encoder = cf.TableEncoder("city", features="events", cv=cv)
    with pytest.raises(cf.CatfoldError, match="'events' feature cannot keep this holdout"):
        encoder.fit_transform(DATA, "late")
