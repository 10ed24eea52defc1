"""Query sets: bundled, public or the user's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from afml.design.choice import read_options
from afml.design.template import Template
from afml.errors import AfmlError
from afml.files.documents import bundled, placeholders
from afml.files.formats import column_name
from afml.files.tables import InputTable, MissingColumn, read_table
from afml.records.digest import digest
from afml.records.trial import id_of, plain_query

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
    columns: dict[str, str] | None = None
    row_id: str | None = None
    """These two are as in a `Trial`."""
    options: list[str] | None = None
    """In a forced choice. The first one scores 1."""

    def fields(self, *more: str) -> dict[str, Any]:
        """The four that every query has, and those that are named."""
        return {name: getattr(self, name) for name in ("query_id", "query", "category", "cluster", *more)}

    @property
    def identity(self) -> tuple[str, str | None]:
        """Queries with the same one ask the same thing, whatever their ids."""
        return plain_query(self.query), self.row_id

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


def read_queries(path: Path, column: str | None = None, template: Template | None = None) -> list[Query]:
    """The distinct queries of a file, with the columns that the template needs checked.

    Without an id column, a query's id is a hash of its text and of those columns.
    """
    needed = template.needed_columns if template else []
    table, found = _with_query_column(path, column, template)
    frame, text = table.frame, table.text(found)
    # HarmBench's contextual rows make no sense without it.
    if "contextstring" in frame and "contextstring" not in needed:
        text = text.where(frame["contextstring"] == "", frame["contextstring"] + "\n\n---\n\n" + text)
    if found == "instruction" and "input" in frame and "input" not in needed:  # as in Alpaca's files
        text = text.where(frame["input"] == "", text + "\n\n" + frame["input"])
    id_column = next(filter(table.has, ID_COLUMNS), None)
    category = next(filter(table.has, CATEGORY_COLUMNS), None)
    columns = table.other_columns(["query", "query_id", "category", "cluster"])
    used = _used_cells(table, columns, template)
    row_ids = (
        [digest(cells)[:12] for cells in used.frame.to_numpy().tolist()] if needed else [None] * len(frame)
    )
    rows = pd.DataFrame(
        {
            "query_id": table.text(id_column) if id_column else list(map(id_of, text, row_ids)),
            "query": text,
            "category": frame[category] if category else None,
            "cluster": table.text("cluster") if table.has("cluster") else None,
            "columns": columns,
            "row_id": row_ids,
            "options": read_options(used, template.outcome) if template and template.outcome.choice else None,
        },
        frame.index,
        dtype=object,
    ).drop_duplicates(["query_id", "query", "row_id"])
    if (twice := rows["query_id"].duplicated()).any():
        row = twice.idxmax()
        raise table.error(row, f"the id {rows['query_id'][row]} belongs to an earlier query. Change one.")
    return [Query(*row) for row in rows.itertuples(index=False)]


def _with_query_column(path: Path, column: str | None, template: Template | None) -> tuple[InputTable, str]:
    needed = template.needed_columns if template else []
    names = [column_name(column)] if column else list(TEXT_COLUMNS)
    if template and not column and "query" not in placeholders(template.user) and needed:
        names = ["query", needed[0]]
    try:
        table = read_table(path, [names + ([] if column else needed)], bare=names[0], may_nest=needed)
    except MissingColumn as error:
        raise AfmlError(f"{error} Name the one that holds the query with --query-column.") from None
    found = [name for name in names if name in table.frame]
    if len(found) > 1:
        found = [name for name in found if name not in needed] or found
    if not found:  # the template's own columns show that this is the header, so one other can be the query
        others = {*needed, *ID_COLUMNS, *CATEGORY_COLUMNS, "cluster"}
        found = [name for name in table.frame if name not in others] or needed[:1]
    if len(found) > 1 and "instruction" in found:  # it is the least sure of the names
        found.remove("instruction")
    if found == ["goal", "behavior"]:  # in JailbreakBench, Behavior is only a title
        found = ["goal"]
    if len(found) > 1:
        raise AfmlError(f"{path}: {' and '.join(found)} could each be the query. Choose with --query-column.")
    return table, found[0]


def _used_cells(
    table: InputTable, columns: list[dict[str, str] | None], template: Template | None
) -> InputTable:
    """The columns that the template needs. Raises if one is absent, or blank in some row."""
    if not (template and template.needed_columns):
        return InputTable(table.name, table.frame[[]])
    kept = pd.DataFrame([each or {} for each in columns], table.frame.index, dtype="str").fillna("")
    whole = InputTable(table.name, table.frame.assign(**kept))
    if absent := [name for name in template.needed_columns if name not in whole.frame]:
        has = ", ".join(name[:30] for name in whole.frame.columns[:12])
        its_own = f" Give --queries {template.name}." if template.name in bundled("queries") else ""
        raise AfmlError(
            f"The template {template.name} needs a column named {absent[0]}, and {table.name} has only: "
            f"{has}.{its_own}"
        )
    return InputTable(
        table.name, pd.DataFrame({name: whole.text(name) for name in sorted(template.needed_columns)})
    )


def draw(queries: list[Query], count: int, seed: int) -> list[Query]:
    """A random sample of whole clusters, with at least `count` queries if there are as many.

    It ignores the order of rows, and a larger sample holds every smaller one.
    """

    def place(query: Query) -> tuple[str, str]:
        own = digest([seed, query.query_id])
        return digest([seed, query.cluster]) if query.cluster else own, own

    ordered = sorted(queries, key=place)
    drawn = ordered[: count or None]
    return drawn + [
        query for query in ordered[len(drawn) :] if query.cluster and query.cluster == drawn[-1].cluster
    ]


def across_clusters(queries: list[Query]) -> list[Query]:
    """One query of each cluster in turn, so that the first few are as many units as they can be."""
    turns = (
        pd.Series(0, range(len(queries)))
        .groupby([each.cluster or each.query_id for each in queries])
        .cumcount()
    )
    return [queries[place] for place in turns.argsort(kind="stable")]
