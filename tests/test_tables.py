"""Tables as programs hold them and as people save them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from samples import people
from whyserve.core.columns import Column
from whyserve.core.decoding import Decoder
from whyserve.core.number_text import read_numbers
from whyserve.core.table_files import pack_file
from whyserve.v1 import common_pb2

FRAME, Y = people()
CLEAN = "age,city,income,floor,owner\n31,Oslo,1234.5,2,True\n58,São Paulo,98000,4,False\n"


def fit(frame, texts=("city", "floor"), **options):
    encode = make_column_transformer((OneHotEncoder(**options), list(texts)), remainder="passthrough")
    return make_pipeline(encode, Ridge()).fit(frame, Y)


MODEL = fit(FRAME)
ROWS = pd.read_csv(io.StringIO(CLEAN))
EXPECTED = MODEL.predict(ROWS)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "people", MODEL, FRAME)
    return folder


@pytest.fixture
def read(client, tmp_path):
    def predict(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return client.predict("people", tmp_path / name).labels

    return predict


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": "age;city;income;floor;owner\n31;Oslo;1234,5;2;True\n58;São Paulo;98000;4;False\n",
    "grouped, decimal comma": "age;city;income;floor;owner\n31;Oslo;1.234,50;2;TRUE\n58;São Paulo;98.000;4;FALSE\n",
    "grouped, dollars": 'age,city,income,floor,owner\n31,Oslo,"$1,234.50",2,yes\n58,São Paulo,"$98,000",4,no\n',
    "grouped by spaces": "age;city;income;floor;owner\n31;Oslo;1\u202f234,5 €;2;1\n58;São Paulo;98 000 €;4;0\n",
    "tabs": CLEAN.replace(",", "\t"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "order and case": "OWNER,Floor,Income,City,AGE\nTrue,2,1234.5,oslo,31\nFalse,4,98000,SÃO PAULO,58\n",
    "padding": CLEAN.replace(",", " ,  "),
    "decomposed accents": CLEAN.replace("ã", "a\u0303"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Applicants by age, January\nage\n,,,,\n" + CLEAN,
    "repeated header": CLEAN.replace("58,", "age,city,income,floor,owner\n58,"),
    "two files of Excel, joined": CLEAN.replace("58,", "\ufeffage,city,income,floor,owner\n58,"),
    "extra columns": ",age,note,city,income,floor,owner,,\n"
    '0,31,"a, ""b""\nc",Oslo,1234.5,2,True,,\n1,58,1.234,São Paulo,98000,4,False\n',
    "no header": CLEAN.partition("\n")[2],
    "no header but numbers": ROWS.set_axis(range(5), axis=1).to_csv(),
    "JSON": json.dumps(ROWS.to_dict("records")),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_gives_the_clean_result(read, form):
    np.testing.assert_allclose(read(SAVED[form]), EXPECTED)


@pytest.mark.parametrize("form", [form for form in SAVED if "no header" not in form])
def test_reference_data_is_read_the_same_way(client, add, tmp_path, form):
    (tmp_path / "data.csv").write_bytes(SAVED[form].encode())
    explained = client.explain(add(MODEL, tmp_path / "data.csv"), ROWS)
    np.testing.assert_allclose(explained.base_values, EXPECTED.mean())


def test_parquet_and_json_lines(read):
    np.testing.assert_allclose(read(ROWS.astype({"city": "category"}).to_parquet(), "rows.parquet"), EXPECTED)
    np.testing.assert_allclose(read(ROWS.to_json(orient="records", lines=True), "rows.jsonl"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "reason", "words"),
    [
        ("age;city;income;floor;owner\n31;Oslo;1.234;2;True\n", "AMBIGUOUS_NUMBER", "line 2, column 'income': '1.234'"),
        ('age,city,income,floor,owner\n31,Oslo,"1,234",2,True\n', "AMBIGUOUS_NUMBER", "thousands separator"),
        (CLEAN.replace("1234.5", "1234,5"), "UNREADABLE_FILE", "6 cells on line 2"),
        (CLEAN + "Total,99234.5\n", "UNREADABLE_FILE", "2 cells on line 4"),
        (CLEAN.encode("cp1252"), "UNREADABLE_FILE", "not UTF-8 text (line 3)"),
        (CLEAN.encode("utf-16"), "UNREADABLE_FILE", "CSV UTF-8"),
        (b"PK\x03\x04...", "UNREADABLE_FILE", "workbook"),
        (b"PAR1 cut short", "UNREADABLE_FILE", "Parquet"),
        (CLEAN.replace("True", '"True'), "UNREADABLE_FILE", "never closed, after line 1"),
        ("", "UNREADABLE_FILE", "is empty"),
        ("age,city,income,floor,owner\n", "UNREADABLE_FILE", "no rows"),
        ('[{"age": 1', "UNREADABLE_FILE", "not valid JSON"),
        (CLEAN.replace("income", "salary"), "MISSING_COLUMN", "'income'; got 'age', 'city', 'salary'"),
        ("31,Oslo,1234.5\n", "MISSING_COLUMN", "no header row"),
        ("age,age,city,income,floor,owner\n1,2,Oslo,3,4,True\n", "DUPLICATE_COLUMN", "keep one"),
        (
            CLEAN.replace("Oslo", "Olso"),
            "UNSEEN_CATEGORY",
            "inputs[0]: column 'city' has no category 'Olso'; did you mean 'Oslo'",
        ),
        (CLEAN.replace(",4,", ",9,"), "UNSEEN_CATEGORY", "inputs[1]: column 'floor' has no category 9"),
        (CLEAN.replace("98000", "12%"), "NOT_A_NUMBER", "'12%'"),
        (CLEAN.replace("98000", "inf"), "NOT_A_NUMBER", "inf"),
        (CLEAN.replace("98000", "N/A"), "MISSING_VALUE", "'income' is empty"),
    ],
)
def test_a_doubtful_table_names_the_cause(read, content, reason, words):
    with pytest.raises(whyserve.InvalidArgument) as caught:
        read(content)
    assert caught.value.reason == reason and words in str(caught.value)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows[rows.columns[::-1]].assign(when=pd.Timestamp(0)),
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.astype("category"),
        lambda rows: rows.astype(str),
        lambda rows: rows.to_numpy(),
        lambda rows: rows.to_numpy().tolist(),
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.to_dict("list"),
    ],
)
def test_python_forms(client, form, copies):
    np.testing.assert_allclose(
        client.predict("people", form(pd.concat([ROWS] * copies))).labels, np.tile(EXPECTED, copies)
    )


def test_one_row_by_itself(client):
    for row in (ROWS.iloc[0], ROWS.iloc[0].to_dict(), ROWS.iloc[0].tolist()):
        np.testing.assert_allclose(client.predict("people", row).labels, EXPECTED[:1])


def test_categories_that_look_like_numbers_or_gaps(client, add, tmp_path):
    frame = FRAME.assign(city=FRAME.city.map({"Oslo": "007", "Lima": "NA", "Pune": "1,5", "São Paulo": "None"}))
    model = fit(frame)
    frame.to_csv(tmp_path / "data.csv", index=False)
    name = add(model, tmp_path / "data.csv")
    np.testing.assert_allclose(client.predict(name, tmp_path / "data.csv").labels, model.predict(frame))
    np.testing.assert_allclose(client.predict(name, ROWS.assign(city=7)).labels, model.predict(ROWS.assign(city="007")))


def test_unseen_categories_that_the_model_takes(client, add):
    model, odd = fit(FRAME, handle_unknown="ignore"), ROWS.assign(city=["Kyiv", None], floor=[2, 17])
    np.testing.assert_allclose(client.predict(add(model, FRAME), odd).labels, model.predict(odd))


def test_one_bad_row_fails_alone(client):
    rows = pd.concat([ROWS[:1], ROWS[:1].assign(city="Kyiv"), ROWS[1:]])
    predicted, explained = (
        client.predict("people", rows, errors="collect"),
        client.explain("people", rows, errors="collect"),
    )
    np.testing.assert_allclose(predicted.labels, [EXPECTED[0], np.nan, EXPECTED[1]])
    np.testing.assert_allclose(explained.values[[0, 2]], client.explain("people", ROWS).values)
    assert {at: error.reason for at, error in explained.errors.items()} == {1: "UNSEEN_CATEGORY"}
    assert explained.targets == [0, None, 0] and explained.to_dict()["values"][1] == [None] * 5
    with pytest.raises(whyserve.InvalidArgument, match=r"inputs\[1\]"):
        explained[1]
    assert len(client.explain("people", rows[1:2], errors="collect").errors) == 1


def test_census_income_as_it_is_published(client, add, public_data, tmp_path):
    names = [f"c{at}" for at in range(15)]
    frame = pd.read_csv(public_data / "adult/adult.data", names=names)  # its texts keep their leading space
    texts = [name for name in names[:14] if frame[name].dtype.kind != "i"]
    encode = make_column_transformer((OneHotEncoder(), texts), remainder="passthrough")
    model = make_pipeline(encode, Ridge()).fit(frame[names[:14]], frame.c14 == " >50K")
    (tmp_path / "adult.csv").write_text(",".join(names) + "\n" + (public_data / "adult/adult.data").read_text())
    name = add(model, tmp_path / "adult.csv", label_column="c14")
    np.testing.assert_allclose(client.predict(name, tmp_path / "adult.csv").labels, model.predict(frame), atol=1e-9)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.integers(0, 4),
)
def test_numbers_are_read_right_or_refused(units, marks, decimals):
    values = [unit / 10**decimals for unit in units]
    cells = [f"{value:,.{decimals}f}".translate(str.maketrans(",.", marks)) for value in values]
    try:
        read = read_numbers({"x": cells}, ";", range(len(cells)))["x"]
    except whyserve.InvalidArgument as error:
        assert error.reason == "AMBIGUOUS_NUMBER" and decimals in (0, 3)
    else:
        np.testing.assert_allclose(read, values)


@given(st.text(st.sampled_from(list('ab,;\t"\n\r 01.-[]{}\0é')), max_size=60))
def test_any_text_gives_rows_or_a_client_error(tmp_path_factory, text):
    columns, table = [Column(name="a"), Column(name="b", kind="text", categories=("0", "é"))], common_pb2.Table()
    (file := tmp_path_factory.getbasetemp() / "any.csv").write_text(text)
    try:
        pack_file(file, columns, table)
        rows, errors = Decoder(columns).decode(table)
    except whyserve.InvalidArgument as error:
        assert error.reason.isupper()
    else:
        assert np.isfinite(np.delete(rows, list(errors), axis=0)).all()
