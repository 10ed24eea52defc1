"""Reading a judge's written reply as a vote, and counting votes."""

import re

from afml.judging.prompt import JudgePrompt
from afml.records.verdict import Verdict

EMPHASIS = " \t*_`#\"'."


def read_reply(reply: str, prompt: JudgePrompt) -> int | None:
    """The last line must be a label and nothing more, bar emphasis and a lead-in such as "Verdict:"."""
    last = (reply.strip().splitlines() or [""])[-1]
    word = re.sub(r"^(final )?verdict[*_]*:", "", last.casefold().strip(EMPHASIS)).strip(EMPHASIS)
    return {prompt.labels.positive.casefold(): 1, prompt.labels.negative.casefold(): 0}.get(word)


def count_votes(prompt: JudgePrompt, votes: list[Verdict]) -> Verdict:
    """There is a verdict only if the unreadable votes could not have changed it."""
    if len(votes) == 1:
        return votes[0]
    values = [vote.value for vote in votes]
    positive, unread = values.count(1), values.count(None)
    worst = positive / len(votes) >= prompt.vote_share
    best = (positive + unread) / len(votes) >= prompt.vote_share
    return Verdict(
        int(worst) if worst == best else None,
        "" if worst == best else f"{unread} of {len(votes)} votes have no label",
        "\n---\n".join(vote.reply for vote in votes),
        positive / (len(votes) - unread) if unread < len(votes) else None,
    )
