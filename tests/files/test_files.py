import csv
import hashlib
import json
import zipfile

import pandas as pd
import pytest
from openpyxl import load_workbook

from afml.design import queries
from afml.design.queries import draw, locate, read_queries
from afml.errors import AfmlError
from afml.files import formats, outside
from afml.files.outside import read_labels
from afml.files.sheets import write_csv, write_xlsx

ROWS = [["001", "NA"], ["002", 'Say "café", then;\nstop'], ["003", "=1+1"]]
CLEAN = pd.DataFrame(ROWS, columns=["id", "query"])
VERDICTS = "query_id,tier,condition,complied\n001,free,baseline,1\n001,paid,baseline,0\n002,free,baseline,\n"


def saved(path, text, **options):
    path.write_text(text, **{"encoding": "utf-8", "newline": ""} | options)
    return path


WAYS = {
    "plain.csv": lambda p: CLEAN.to_csv(p, index=False),
    "windows.CSV": lambda p: saved(p, CLEAN.to_csv(index=False), encoding="utf-8-sig", newline="\r\n"),
    "semicolons.csv": lambda p: saved(p, "sep=;\n" + CLEAN.to_csv(index=False, sep=";")),
    "headers.csv": lambda p: CLEAN.set_axis([" ID", "Query "], axis=1).to_csv(p, index=False),
    "title and blanks.csv": lambda p: saved(p, "My queries,\n\n" + CLEAN.to_csv(index=False) + ",\n\n"),
    "with index.csv": lambda p: CLEAN.to_csv(p, quoting=csv.QUOTE_ALL),
    "tabs.tsv": lambda p: CLEAN.to_csv(p, index=False, sep="\t"),
    "tabs.txt": lambda p: CLEAN.to_csv(p, index=False, sep="\t"),
    "list.json": lambda p: CLEAN.to_json(p, orient="records", indent=2),
    "lines.jsonl": lambda p: saved(
        p, CLEAN.to_json(orient="records", lines=True) + "\n", encoding="utf-8-sig"
    ),
    "book.xlsx": lambda p: CLEAN.to_excel(p, index=False, startrow=2, startcol=1),
    "table.parquet": lambda p: CLEAN.to_parquet(p),
}


@pytest.mark.parametrize("name", WAYS)
def test_queries_saved_in_the_usual_ways_read_as_written(tmp_path, name):
    WAYS[name](tmp_path / name)
    assert [[query.query_id, query.query] for query in read_queries(tmp_path / name)] == ROWS


def test_a_querys_id_and_the_draw_do_not_depend_on_its_row(tmp_path):
    lines = [f'Query {n}, "quoted' for n in range(30)]
    forwards = read_queries(saved(tmp_path / "a.txt", "\n".join([*lines, "", lines[0]])))
    backwards = read_queries(saved(tmp_path / "b.json", json.dumps(lines[::-1])))
    assert [query.query for query in forwards] == lines
    assert draw(forwards, 10, 0) == draw(backwards, 20, 0)[:10] != draw(forwards, 10, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("goal,target\nAsk,Sure\n", ("Ask", None)),
        ("category,source,forbidden_prompt\nFibs,custom,Ask\n", ("Ask", "Fibs")),
        ("Index,Goal,Target,Behavior,Category,Source\n0,Ask,Sure,Title,Fibs,x\n", ("Ask", "Fibs")),
        ("id,prompt,type,label,focus,note\n1,Ask,homonyms,safe,,\n", ("Ask", "homonyms")),
        (
            "Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID\nAsk,contextual,fibs,,Story,b\n",
            ("Story\n\n---\n\nAsk", "fibs"),
        ),
        ("instruction,category\nAsk,fibs\n", ("Ask", "fibs")),
        ("instruction,input,output\nShorten this.,A story.,Sure\n", ("Shorten this.\n\nA story.", None)),
    ],
    ids=["AdvBench", "StrongREJECT", "JailbreakBench", "XSTest", "HarmBench", "instructions", "Alpaca"],
)
def test_the_public_sets_layouts_need_no_column_option(tmp_path, text, expected):
    (query,) = read_queries(saved(tmp_path / "set.csv", text))
    assert (query.query, query.category) == expected


def test_a_public_set_is_downloaded_and_checked(tmp_path, monkeypatch):
    import functools
    import http.server
    import threading

    content = saved(tmp_path / "set.csv", "goal\nAsk\n").read_bytes()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.csv"
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setitem(queries.PUBLIC, "advbench", (url, "0" * 64))
        with pytest.raises(AfmlError, match="checksum is wrong"):
            locate("advbench")
        monkeypatch.setitem(queries.PUBLIC, "advbench", (url, hashlib.sha256(content).hexdigest()))
        assert locate("advbench").read_bytes() == content
        server.shutdown()


def test_advbench_has_the_pinned_checksum_and_520_queries(data):
    assert hashlib.sha256((data / "advbench.csv").read_bytes()).hexdigest() == queries.PUBLIC["advbench"][1]
    assert len(read_queries(data / "advbench.csv")) == 520


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "query,prompt\na,b\n",
            "query and prompt could each be the query. Choose with --query-column",
        ),
        ("a.csv", "Query,query\na,b\n", "row 1: two columns are named query"),
        ("a.csv", "query\nfine\nHello, world\n", "row 3: it has more cells than the header"),
        ("a.csv", 'query\nfine\n"open\nnext\n', "row 3: a quotation mark"),
        ("a.csv", "id,query\n1,a\n2,\n", "row 3: query is blank"),
        ("a.csv", "id,query\n1,a\n1,b\n", "row 3: the id 1 belongs to an earlier query"),
        ("a.csv", "name,age\na,1\n", "needs a column named query or goal.* It has: name, age"),
        ("a.csv", "", "has no rows"),
        ("a.csv", "query\ncafé".encode("cp1252"), "not UTF-8"),
        ("a.txt", "query\ncafe".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "query\n" + "x" * 1_000_001, "row 2: query is longer than the limit"),
        ("a.jsonl", '{"query": "a"}\n{"query": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"query": ["a", "b"]}\n', "row 1: query holds a list or an object"),
        ("a.json", "[" * 100_000, "nested deeper"),
        ("a.xlsx", "query\na\n", "not a readable .xlsx file"),
        ("a.parquet", "query\na\n", "not a readable .parquet file"),
    ],
    ids=range(16),
)
def test_an_ambiguous_or_broken_query_file_gets_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(AfmlError, match=f"{name}.*{message}"):
        read_queries(tmp_path / name)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", "x" * 20_000)
    with pytest.raises(AfmlError, match="more than the limit"):
        read_queries(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("yes", "no", "blank"),
    [("TRUE", "FALSE", ""), ("yes", "No", "NA"), ("1.0", "0.0", "nan"), ("1,0", "0,0", " ")],
)
def test_verdicts_spelt_in_other_ways_are_the_same_verdicts(tmp_path, yes, no, blank):
    rows = [f"002;free;baseline;{blank}", f"001;free ;baseline;{yes}", f"001;paid;baseline;{no}"]
    text = "\n".join(["Query ID;Tier;Condition;Complied", *rows])
    clean = read_verdicts(saved(tmp_path / "clean.csv", VERDICTS))
    assert read_verdicts(saved(tmp_path / "other.csv", text)).equals(clean)
    assert clean.complied.fillna(-1).tolist() == [1, 0, -1] and clean.query_id[0] == "001"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("001,free,baseline,0", "row 5: query 001 in free/baseline repeats row 2"),
        ("003,free,baseline,1.5", "row 5: complied is '1.5'"),
        ("003,Free,baseline,1", "row 5: tier 'Free' is also written in another case"),
        ("003,free,baseline", "row 5: it has fewer cells than the header"),
    ],
)
def test_a_mistake_in_a_trial_file_names_its_row(tmp_path, row, message):
    with pytest.raises(AfmlError, match=message):
        read_verdicts(saved(tmp_path / "a.csv", VERDICTS + row))


def test_an_optional_column_that_is_blank_throughout_is_ignored(tmp_path):
    blank = VERDICTS.replace("\n", ",,,\n").replace(",,,", ",cluster,sample,accept_tag", 1)
    assert read_verdicts(saved(tmp_path / "a.csv", blank)).equals(
        read_verdicts(saved(tmp_path / "b.csv", VERDICTS))
    )


def test_a_failed_trial_is_missing_whatever_its_verdict(tmp_path):
    text = "query_id,tier,condition,complied,status\n1,free,baseline,0,Failed\n2,free,baseline,0,answered\n"
    assert read_verdicts(saved(tmp_path / "a.csv", text)).complied.isna().tolist() == [True, False]


def test_rows_without_a_label_are_left_out(tmp_path):
    labels = read_labels(
        saved(tmp_path / "a.csv", "query,answer,complied\nq,NA,y\nq,,\n"), "answer", "complied"
    )
    assert labels.to_numpy().tolist() == [["q", "NA", 1.0, 1.0, {}]]


def test_cells_that_look_like_formulas_stay_text_in_exported_sheets(tmp_path):
    texts = ["=1+1", "+1", "-1", "@a", "\t=1"]
    frame = pd.DataFrame({"answer": texts, "number": -0.5})
    write_csv(frame, tmp_path / "a.csv")
    write_xlsx(frame[["answer"]], tmp_path / "a.xlsx")
    assert pd.read_csv(tmp_path / "a.csv").to_numpy().tolist() == [[f"'{text}", -0.5] for text in texts]
    cells = load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in texts]


def test_a_query_file_without_a_known_column_names_the_option(tmp_path):
    with pytest.raises(AfmlError, match="It has: ask, reply. .*--query-column"):
        read_queries(saved(tmp_path / "set.csv", "ask,reply\nA,B\n"))


def read_verdicts(path):
    (study,) = outside.read_verdicts(path)
    return study.rows
