from collections import Counter

import pytest

from tests.app.datasets.uploads import Upload, refusal
from tests.public_data import DATA

pytestmark = pytest.mark.public_data

# Rows, and then categorical, continuous and ignored columns.
TABLES = {
    "adult.data.gz": (32561, 9, 6, 0),
    "AirQualityUCI.csv": (9357, 0, 13, 2),
    "bank-additional.csv": (4119, 12, 9, 0),
    "bikes-latin1.csv": (310, 0, 7, 3),
    "bnlearn-alarm.csv.gz": (20000, 37, 0, 0),
    "bnlearn-asia.csv": (5000, 8, 0, 0),
    "bnlearn-clgaussian.test.csv": (5000, 4, 4, 0),
    "bnlearn-coronary.csv": (1841, 6, 0, 0),
    "bnlearn-gaussian.test.csv": (5000, 0, 7, 0),
    "bnlearn-hailfinder.csv.gz": (20000, 56, 0, 0),
    "bnlearn-insurance.csv.gz": (20000, 27, 0, 0),
    "bnlearn-learning.test.csv": (5000, 6, 0, 0),
    "bnlearn-marks.csv": (88, 0, 5, 0),
    "breast-cancer-wisconsin.data": (699, 10, 1, 0),
    "breast.w.arff": (699, 1, 9, 0),
    "car.arff": (1728, 7, 0, 0),
    "credit.a.arff": (690, 10, 6, 0),
    "credit.g.arff": (1000, 14, 7, 0),
    "diabetes.arff": (768, 1, 8, 0),
    "heart.c.arff": (303, 8, 6, 0),
    "hypothyroid.arff": (3772, 22, 6, 2),
    "iris.arff": (150, 1, 4, 0),
    "kr.vs.kp.arff": (3196, 37, 0, 0),
    "mushroom.arff": (8124, 22, 0, 1),
    "readxl-datasets.xlsx": (32, 5, 6, 0),
    "readxl-deaths.xlsx": (10, 4, 0, 2),
    "segment.arff": (2310, 1, 18, 1),
    "soybean.arff": (683, 36, 0, 0),
    "splice.arff": (3190, 61, 0, 1),
    "vehicle.arff": (846, 1, 18, 0),
    "vote.arff": (435, 17, 0, 0),
    "faithful.csv": (272, 0, 2, 0),
    "sachs.2005.continuous.txt": (7466, 0, 11, 0),
    "sachs.interventional.txt": (5400, 12, 0, 0),
    "titanic_train.csv": (891, 6, 2, 4),
    "winequality-red.csv": (1599, 1, 11, 0),
}
# The columns with a likely code for a missing value. 99999 is the census's ceiling.
CODES = {
    "AirQualityUCI.csv": ["-200"] * 13,
    "bank-additional.csv": ["999"],
    "adult.data.gz": ["99999"],
}


def content(name):
    return (DATA / "tables" / name).read_bytes()


@pytest.mark.parametrize("name", TABLES)
def test_rows_and_kinds(name):
    headerless = ".data" in name
    if headerless:
        refusal(content(name), "header_unclear")
    result = Upload(content(name), header=False if headerless else None).result
    kinds = Counter(column.kind for column in result.columns)
    found = result.rows, kinds["categorical"], kinds["continuous"], kinds["ignored"]
    assert found == TABLES[name]
    codes = [code for column in result.columns for code in column.possible_markers or ()]
    assert codes == CODES.get(name, [])


def test_a_numeric_marker_matches_with_decimal_commas():
    upload = Upload(content("AirQualityUCI.csv"), missing=["-200"])
    assert upload.columns["C6H6(GT)"].missing == 366
    assert upload.numbers("C6H6(GT)")[:2] == [11.9, 9.4]


def test_a_sheet_with_notes_formulas_dates_and_booleans():
    upload = Upload(content("readxl-deaths.xlsx"), sheet="other")
    first = [labels[0] for labels in upload.cells.values()]
    assert first == ["Vera Rubin", "scientist", "88", "true", "1928-07-23", "2016-12-25"]
    assert upload.result.rows == 10


def test_accents_in_a_legacy_encoding():
    assert "Côte-Sainte-Catherine" in Upload(content("bikes-latin1.csv")).columns
