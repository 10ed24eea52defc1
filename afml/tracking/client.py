"""MLflow's client, with errors that are fit to show."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from afml.errors import AfmlError
from afml.secrets import scrub


class NotFound(AfmlError):
    pass


class Client:
    """An MlflowClient whose errors are one line, without the store's password."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        if scrub(uri) != uri:  # MLflow would print a link to each run, with the password in it
            os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
        self.downloads = tempfile.TemporaryDirectory(prefix="afml-")
        self.client = self._call(mlflow.MlflowClient, uri)

    def may_read(self, run_id: str, name: str) -> bool:
        return True

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except (MlflowException, SQLAlchemyError) as error:
            kind = NotFound if getattr(error, "error_code", "") == "RESOURCE_DOES_NOT_EXIST" else AfmlError
            raise kind(scrub(f"MLflow at {self.uri}: {' '.join(str(error).split())}")[:400]) from None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments, **options: self._call(getattr(self.client, name), *arguments, **options)
