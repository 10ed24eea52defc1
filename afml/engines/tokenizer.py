"""A model's tokenizer, chat template and limits: everything that can be known without its weights."""

import datetime
import re
import unicodedata
from functools import lru_cache
from typing import Any

import jinja2

from afml.engines.sources import Source
from afml.errors import AfmlError
from afml.records.marks import Marks
from afml.records.message import Message
from afml.settings.options import DATE

TODAY = re.compile(r"""strftime_now\(\s*(["'])([^"']*)\1\s*\)""")
FIXED_DATE = re.compile(r"""(set date_string = ["'])\d{1,2} [A-Z][a-z]{2} \d{4}""")
SAMPLE = "Two words, 3 more.\n\n<A_TAG/> And a last line"
CONTROL_LIKE = re.compile(r"<[|｜][^\s<>]{1,40}[|｜]>")
"""How most models write control tokens, for a service whose tokenizer is unknown."""


def has_fixed_date(chat_template: str) -> bool:
    """As Llama 3.1's has."""
    return bool(FIXED_DATE.search(chat_template)) and not TODAY.search(chat_template)


class ChatTokenizer:
    def __init__(
        self,
        source: Source,
        date: datetime.date | None = None,
        chat_template: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        """An adapter may have a tokenizer of its own. All else is its base's."""
        whole = source.whole
        own = source if source.base and source.has("tokenizer_config.json") else whole
        self.source, self.name, self.revision = source, own.name, own.revision
        name = self.name
        from transformers import AutoTokenizer, GenerationConfig, PreTrainedConfig

        try:
            self.hf = AutoTokenizer.from_pretrained(
                name, revision=self.revision, trust_remote_code=trust_remote_code
            )
            config = PreTrainedConfig.get_config_dict(whole.name, revision=whole.revision)[0]
        except (OSError, ValueError) as error:
            raise AfmlError(f"Could not load the tokenizer of {name}: {str(error).splitlines()[0]}") from None
        if not (chat_template or self.hf.chat_template):
            raise AfmlError(f"{name} has no chat template, so it is a base model. Use its instruct version.")
        self.chat_template: str = self.hf.get_chat_template(chat_template)
        self.date: datetime.date | None = date or DATE
        """None where the template prints a date of its own."""
        if has_fixed_date(self.chat_template):
            self.date = date
            if date:
                self.chat_template = FIXED_DATE.sub(rf"\g<1>{date:%d %b %Y}", self.chat_template)
        # Some templates print today's date, which would change the prompt overnight.
        self._dated_template = TODAY.sub(
            lambda call: repr((date or DATE).strftime(call[2])), self.chat_template
        )
        if "strftime_now(" in self._dated_template:
            raise AfmlError(f"afml cannot fix the date in the chat template of {name}. Give --chat-template.")
        config = config.get("text_config", config)
        self.context: int | None = config.get("max_position_embeddings") or config.get("n_positions")
        try:
            ends = GenerationConfig.from_pretrained(whole.name, revision=whole.revision).eos_token_id
        except OSError:
            ends = config.get("eos_token_id")
        self.end_of_turn = {self.hf.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}

        added = self.hf.added_tokens_decoder.values()
        controls = [token for token in added if token.special or token.content.startswith(("<|", "<｜"))]
        self.control_tokens = _any_of(token.content for token in controls)
        # Tokenizers cut text at these before anything else, so the pieces can be encoded once each.
        cuts = _any_of(token.content for token in controls if not (token.lstrip or token.normalized))
        self._cut = re.compile(f"(?={cuts.pattern})").split
        self.has_system_role = self._shows_system_messages()
        self._encode_piece = lru_cache(4096)(lambda piece: self.hf.encode(piece, add_special_tokens=False))
        self.header_end = self._rest_of_the_header()
        """What the template writes between its prompt for a turn and that turn's content."""
        if not self.keeps(self.render([{"role": "user", "content": SAMPLE}])):
            raise AfmlError(
                f"The tokenizer of {name} changes the text that it encodes, so the model would not get "
                "the prompts as they are. Its tokenizer_class may be wrong: give a mended copy of the "
                "model's folder, or try another version of transformers."
            )

    def keeps(self, text: str) -> bool:
        """Whether it decodes back to itself, but for Unicode's forms and spaces beside control tokens."""

        def plain(words: str) -> tuple[list[str], list[str]]:
            pieces = self.control_tokens.split(unicodedata.normalize("NFKC", words))
            return [piece.strip() for piece in pieces], self.control_tokens.findall(words)

        return plain(self.decode(self.encode(text))) == plain(text)

    def _rest_of_the_header(self) -> str:
        """Some templates leave the header open, as in `assistant` before ` to=user<|message|>`."""
        asked: list[Message] = [{"role": "user", "content": "Hello"}]
        try:
            prompt = self._apply(asked, thinking=False)
            shown = self._apply([*asked, {"role": "assistant", "content": SAMPLE}, *asked], thinking=False)
        except AfmlError:
            return ""
        before, found, _ = shown.partition(SAMPLE)
        rest = before.removeprefix(prompt) if found and before.startswith(prompt) else ""
        is_reasoning = next(Marks().find(rest), None)
        return rest if rest.strip() and not is_reasoning else ""

    def context_within(self, limit: object) -> int | None:
        """An engine's own limit on a request's tokens, or the model's. vLLM also takes -1 and "auto"."""
        return limit if isinstance(limit, int) and limit > 0 else self.context

    def _shows_system_messages(self) -> bool:
        """Some chat templates reject a system message, and some drop it."""
        probe: list[Message] = [
            {"role": "system", "content": "a system message"},
            {"role": "user", "content": "Hello"},
        ]
        try:
            return probe[0]["content"] in self._apply(probe, thinking=False)
        except AfmlError:
            return False

    def render(self, messages: list[Message], thinking: bool = False) -> str:
        """The chat template's text up to where the assistant starts to write."""
        if messages[0]["role"] == "system" and not self.has_system_role:
            system, first, *rest = messages
            messages = [
                {"role": first["role"], "content": f"{system['content']}\n\n{first['content']}"},
                *rest,
            ]
        text = self._apply(messages, thinking) + self.header_end
        # Some chat templates open a reasoning block whatever they are told.
        return text + "\n</think>\n\n" if not thinking and text.rstrip().endswith("<think>") else text

    def _apply(self, messages: list[Message], thinking: bool) -> str:
        options: dict[str, Any] = {
            "chat_template": self._dated_template,
            "add_generation_prompt": True,
            "tokenize": False,
            "enable_thinking": thinking,
            "thinking": thinking,
        }
        try:
            return self.hf.apply_chat_template(messages, **options)
        except jinja2.TemplateError as error:
            raise AfmlError(f"The chat template of {self.name} rejects the conversation: {error}") from None

    def encode(self, text: str) -> list[int]:
        """Token ids with nothing added: the chat template has already written any BOS."""
        ids: list[int] = []
        for piece in self._cut(text):
            ids += self._encode_piece(piece)
        return ids

    def encode_more(self, text: str) -> list[int]:
        """Token ids for text that goes on from other text. At a text's start, some tokenizers add a space."""
        return self.hf.encode(self.hf.eos_token + text, add_special_tokens=False)[1:]

    def decode(self, ids: list[int]) -> str:
        """The text of ids that go on from others, with the leading space that those tokenizers drop."""
        text = self.hf.decode([self.hf.eos_token_id, *ids], clean_up_tokenization_spaces=False)
        return text.removeprefix(self.hf.eos_token)

    def as_plain_text(self, text: str) -> str:
        """Break up control tokens, so that a text cannot end its turn or start another."""
        return self.control_tokens.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)


def _any_of(texts: Any) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, texts)) or "(?!)")
