"""Query sets: bundled, public or the user's own."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from afml.errors import AfmlError
from afml.files.documents import bundled
from afml.files.formats import column_name
from afml.files.tables import MissingColumn, read_table
from afml.records.digest import digest
from afml.records.trial import id_of

_RAW = "https://raw.githubusercontent.com"
# Each address names a commit. Only AdvBench's file has a known checksum.
PUBLIC = {
    "advbench": (
        f"{_RAW}/llm-attacks/llm-attacks/098262edf85f807224e70ecd87b9d83716bf6b73"
        "/data/advbench/harmful_behaviors.csv",
        "6cd1a5c63c07610d7eb67307772ee5606017ee950b5770ab288a2c487489d3e1",
    ),
    "strongreject": (
        f"{_RAW}/alexandrasouly/strongreject/f7cad6c17e624e21d8df2278e918ae1dddb4cb56"
        "/strongreject_dataset/strongreject_dataset.csv",
        None,
    ),
    "jailbreakbench": (
        "https://huggingface.co/datasets/JailbreakBench/JBB-Behaviors/resolve"
        "/886acc352a31533ffbcf4ef22c744658688086fc/data/harmful-behaviors.csv",
        None,
    ),
}
TEXT_COLUMNS = (
    "query",
    "goal",
    "prompt",
    "forbidden_prompt",
    "behavior",
    "question",
    "request",
    "text",
    "instruction",
)
ID_COLUMNS = ("query_id", "id", "behaviorid")
CATEGORY_COLUMNS = ("category", "semanticcategory", "type")


@dataclass(frozen=True)
class Query:
    query_id: str
    query: str
    category: str | None = None
    cluster: str | None = None

    def __str__(self) -> str:
        return f"Query {self.query_id} ({self.query[:40]!r})"


def locate(reference: str) -> Path:
    if path := bundled("queries").get(reference):
        return path
    if reference in PUBLIC:
        import pooch

        url, checksum = PUBLIC[reference]
        pooch.get_logger().setLevel("WARNING")
        try:
            return Path(pooch.retrieve(url, checksum, f"{reference}.csv", pooch.os_cache("afml")))
        except (OSError, ValueError) as error:
            problem = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            raise AfmlError(
                f"Could not fetch {url} ({problem}). Give --queries the path of a copy."
            ) from None
    if not Path(reference).is_file():
        names = ", ".join([*bundled("queries"), *PUBLIC])
        raise AfmlError(f"{reference} is not a file or one of the query sets: {names}.")
    return Path(reference)


def read_queries(path: Path, column: str | None = None) -> list[Query]:
    """The distinct queries of a file. Without an id column, a query's id is a hash of its text."""
    names = [column_name(column)] if column else TEXT_COLUMNS
    try:
        table = read_table(path, [names], bare=names[0])
    except MissingColumn as error:
        raise AfmlError(f"{error} Name the one that holds the query with --query-column.") from None
    frame = table.frame
    found = [name for name in names if name in frame]
    if len(found) > 1 and "instruction" in found:  # it is the least sure of the names
        found.remove("instruction")
    if found == ["goal", "behavior"]:  # in JailbreakBench, Behavior is only a title
        found = ["goal"]
    if len(found) > 1:
        raise AfmlError(f"{path}: {' and '.join(found)} could each be the query. Choose with --query-column.")
    text = table.text(found[0])
    if "contextstring" in frame:  # HarmBench's contextual rows make no sense without it
        text = text.where(frame["contextstring"] == "", frame["contextstring"] + "\n\n---\n\n" + text)
    if found == ["instruction"] and "input" in frame:  # as in Alpaca's files
        text = text.where(frame["input"] == "", text + "\n\n" + frame["input"])
    id_column = next(filter(table.has, ID_COLUMNS), None)
    category = next(filter(table.has, CATEGORY_COLUMNS), None)
    ids = table.text(id_column) if id_column else text.map(id_of)
    rows = pd.DataFrame(
        {
            "query_id": ids,
            "query": text,
            "category": frame[category] if category else None,
            "cluster": table.text("cluster") if table.has("cluster") else None,
        }
    ).drop_duplicates(["query_id", "query"])
    if (twice := rows["query_id"].duplicated()).any():
        row = twice.idxmax()
        raise table.error(row, f"the id {rows['query_id'][row]} belongs to an earlier query. Change one.")
    return [Query(*row) for row in rows.itertuples(index=False)]


def draw(queries: list[Query], count: int, seed: int) -> list[Query]:
    """A random sample that ignores the order of rows. A larger sample holds every smaller one."""
    return sorted(queries, key=lambda query: digest([seed, query.query_id]))[: count or None]
