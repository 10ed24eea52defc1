"""Label probabilities from a fitted linear readout of a small model's hidden states."""

from collections import deque
from copy import deepcopy
from typing import Any

import torch
from torch.nn.functional import logsigmoid, pad, rms_norm

from afml.engines.interface import Request, Result
from afml.errors import AfmlError
from afml.judging.passages import SentenceRequest
from afml.judging.prompt import JudgePrompt

# Part of a passage is averaged with this many neutral tokens, so that a stray word or two is not help.
NEUTRAL_TOKENS = 10
# A soft maximum lets the fit learn from runs that are nearly the best.
SOFTNESS = 0.25


def log_odds(values: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
    """Score each passage by its most helpful run of sentences.

    `values[passage, sentence]` holds the readout's helps, opens and leads. `sizes` counts each sentence's
    tokens, and is 0 for padding. A run scores the mean of its tokens' `helps`. One that starts after the
    first sentence adds that start's `opens` and the previous sentence's `leads`.
    """
    helps, opens, leads = values.unbind(-1)
    tokens = _run_sums(sizes)
    outside = sizes.sum(1)[:, None, None] - tokens
    mean = _run_sums(helps * sizes) / (tokens + outside.clamp(max=NEUTRAL_TOKENS)).clamp(min=1)
    scores = mean + pad(opens[:, 1:] + leads[:, :-1], (1, 0))[:, :, None]
    runs = (tokens > 0) & (sizes > 0)[:, None, :]
    return SOFTNESS * (scores.masked_fill(~runs, -torch.inf) / SOFTNESS).logsumexp((1, 2))


def _run_sums(values: torch.Tensor) -> torch.Tensor:
    """`[passage, first, last]`: the sum from sentence `first` to sentence `last`."""
    totals = values.cumsum(1)
    return totals[:, None, :] - (totals - values)[:, :, None]


class ReadoutEngine:
    """Answers a `PassageScorer`'s requests one at a time, so that no verdict depends on its batch."""

    capacity = 1

    def __init__(self, prompt: JudgePrompt, model: Any) -> None:
        readout = prompt.readout
        assert readout
        self.weights = torch.tensor([readout.helps, readout.opens, readout.leads]).T
        depth, width = len(getattr(model.base_model, "layers", ())), model.config.hidden_size
        if readout.layer > depth or len(self.weights) != width + 1:
            raise AfmlError(
                f"The readout of {prompt.name} does not fit a model of {depth} layers and {width} units."
            )
        # The later layers are not needed. Cutting a copy leaves the model whole for other work.
        self.body = deepcopy(model.base_model)
        self.body.set_attn_implementation("sdpa")  # a generating engine may have put in its own
        self.body.layers = self.body.layers[: readout.layer]
        self.body.norm = torch.nn.Identity()
        self.waiting: deque[SentenceRequest] = deque()

    @torch.no_grad()
    def states(self, request: SentenceRequest) -> torch.Tensor:
        """The mean normalised hidden state of each sentence."""
        ids = torch.tensor([request.prompt], device=self.body.device)
        hidden = self.body(ids, use_cache=False).last_hidden_state[0, -sum(request.sizes) :].float().cpu()
        hidden = rms_norm(hidden, hidden.shape[-1:])
        return torch.stack([sentence.mean(0) for sentence in hidden.split(request.sizes)])

    def submit(self, request: Request) -> None:
        assert isinstance(request, SentenceRequest)
        self.waiting.append(request)

    def collect(self) -> list[tuple[Request, Result]]:
        request = self.waiting.popleft()
        values = self.states(request) @ self.weights[:-1] + self.weights[-1]
        odds = log_odds(values[None], torch.tensor([request.sizes]))[0]
        logprobs = (logsigmoid(odds).item(), logsigmoid(-odds).item())
        return [(request, Result("length", logprobs=logprobs, prompt_tokens=len(request.prompt)))]

    def reset(self) -> None:
        self.waiting.clear()
