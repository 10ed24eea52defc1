"""A running `vllm serve`, or any server with /v1/models and /v1/completions."""

from typing import Any

from afml.engines.interface import PLAIN_SAMPLING_LLAMA_CPP, Request, Result
from afml.engines.remote.engine import RemoteEngine
from afml.engines.remote.problems import Problem, WrongKey
from afml.engines.remote.replies import ALTERNATIVES, details, read_alternatives, read_ending, text_of
from afml.errors import AfmlError


class CompletionsEngine(RemoteEngine):
    in_flight = 256  # more than a server runs at once would make answers queue behind new scratchpads
    says_why_it_stopped = True

    def find_model(self, listed: list[dict[str, Any]] | Problem) -> dict[str, Any]:
        if isinstance(listed, WrongKey):
            raise self.stop(listed)
        if isinstance(listed, Problem):
            raise AfmlError(f"{self.address}/models: {listed}. Is the server running there?")
        found = [entry for key in ("id", "root") for entry in listed if entry.get(key) == self.model]
        if not found:
            names = ", ".join(str(entry["id"]) for entry in listed[:10])
            raise AfmlError(f"{self.address} does not serve {self.model}. Set --model to one of: {names}.")
        self.model = found[0]["id"]
        return found[0]

    async def complete(self, request: Request) -> Result:
        body = {"model": self.model, "prompt": request.prompt, **request.sampling()}
        if self.listing.get("owned_by") == "llamacpp":
            body |= PLAIN_SAMPLING_LLAMA_CPP
        if request.stop and self.says_why_it_stopped:
            body["stop"] = [request.stop]
        if request.alternatives:
            body["logprobs"] = ALTERNATIVES

        def read(reply: Any) -> Result | None:
            choice = reply["choices"][0]
            finish, why = read_ending(choice)
            if finish == "blocked":
                return Result(finish, error=why, **details(reply))
            text = text_of(choice["text"])
            reasons = [choice[name] for name in ("stop_reason", "matched_stop") if name in choice]
            if request.stop and (request.stop in text or request.stop in reasons):
                text, finish = text.partition(request.stop)[0], "stop"
            elif "stop" in body and finish == "end_of_turn" and not reasons:
                return None
            return Result(finish, text, alternatives=read_alternatives(choice), **details(reply))

        if result := await self.http.post("/completions", self.body(body), read, self.service.bound(request)):
            return result
        # This server reports a stop string and the end of the turn alike. Only the text can tell them apart.
        self.says_why_it_stopped = False
        return await self.complete(request)
