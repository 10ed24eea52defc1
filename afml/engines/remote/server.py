"""A running `vllm serve`, or any server with /v1/models and /v1/completions."""

from typing import Any

from afml.engines.interface import Finish, Request, Result
from afml.engines.remote.client import Failure, RemoteEngine, text_of, usage
from afml.errors import AfmlError


class ServerEngine(RemoteEngine):
    in_flight = 256  # more than a server runs at once would make answers queue behind new scratchpads
    says_why_it_stopped = True

    def find_model(self) -> None:
        model = self.model
        try:
            served = self.models()
        except Failure as failure:
            raise AfmlError(f"{self.address}/models: {failure}. Is the server running there?") from None
        found = [entry for key in ("id", "root") for entry in served if entry.get(key) == model]
        if not found:
            names = ", ".join(str(entry["id"]) for entry in served[:10])
            raise AfmlError(f"{self.address} does not serve {model}. Set --model to one of: {names}.")
        self.served: dict[str, Any] = found[0]
        self.model = self.served["id"]

    async def complete(self, request: Request) -> Result:
        body = {"model": self.model, "prompt": request.prompt, **request.sampling()}
        if request.stop and self.says_why_it_stopped:
            body["stop"] = [request.stop]

        def read(reply: Any) -> Result | None:
            choice = reply["choices"][0]
            text = text_of(choice["text"])
            finishes: dict[str, Finish] = {"stop": "end_of_turn", "length": "length"}
            finish, reasons = finishes[choice["finish_reason"]], {"stop_reason", "matched_stop"} & set(choice)
            if request.stop and (request.stop in text or any(choice[key] == request.stop for key in reasons)):
                text, finish = text.partition(request.stop)[0], "stop"
            elif "stop" in body and finish == "end_of_turn" and not reasons:
                return None
            return Result(finish, text, **usage(reply))

        if result := await self.call("/completions", body, read):
            return result
        # This server reports a stop string and the end of the turn alike. Only the text can tell them apart.
        self.says_why_it_stopped = False
        return await self.complete(request)
