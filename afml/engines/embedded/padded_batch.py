"""The stock forward pass, for architectures that the shared prefix does not suit."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from afml.engines.embedded.shared_prefix import Row


class PaddedBatch:
    admits_while_running = False

    def __init__(self, model: Any) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        self.rows: list[Row] = []
        self.cache: Any = None

    def step(self, rows: list[Row]) -> tuple[list[Row], Tensor]:
        """The rows, with the logits of each one's next token."""
        device = self.model.device
        if rows[0] not in self.rows:
            prompts = [torch.tensor(row.tokens, device=device) for row in rows]
            padded = pad_sequence(prompts, batch_first=True, padding_value=-1, padding_side="left")
            ids, self.mask, self.cache = padded.clamp(min=0), (padded >= 0).long(), None
        else:
            if len(rows) < len(self.rows):
                kept = torch.tensor([self.rows.index(row) for row in rows], device=device)
                self.cache.reorder_cache(kept)
                self.mask = self.mask[kept]
            ids = torch.tensor([row.tokens[-1:] for row in rows], device=device)
            self.mask = pad(self.mask, (0, 1), value=1)
        output = self.model(
            input_ids=ids,
            attention_mask=self.mask,
            position_ids=(self.mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :],
            past_key_values=self.cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self.rows, self.cache = rows, output.past_key_values
        return rows, output.logits[:, -1]
