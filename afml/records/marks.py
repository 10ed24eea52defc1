"""How models mark their reasoning, and telling it from the rest of a text."""

import re
from dataclasses import dataclass

# Each family's opener and closer, as patterns.
_NAME = r"(?:[a-z]+[:|_])?(?:think(?:ing)?|thoughts?|reasoning)(?:[:_]\w+)?"
NATIVE_MARKS = [
    (rf"<{_NAME}\s*>", rf"</{_NAME}\s*>"),  # also <seed:think>, <mm:think> and the like
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),
    (r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),
    (r"<\|content_thinking\|>", r"<\|content_text\|>"),
    (r"<\|channel>", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>", r"<\|channel\|>final<\|message\|>"),  # gpt-oss
]
# Granite, and gpt-oss without its special tokens, mark reasoning in words. Those count only at the start.
IN_WORDS = re.compile(
    r"\A\s*(?:Here(?:'s| is) my thought process:|analysis(?=[A-Z]))"
    r"(?P<reasoning>.*?)(?:(?P<closer>Here(?:'s| is) my response:|assistantfinal)|\Z)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Split:
    visible: str
    prompted: str | None
    """The text of the scratchpad that the prompt asked for. None where there is none."""
    native: str | None
    """The same for the model's own kind of reasoning."""
    left_open: bool


class Marks:
    def __init__(self, *scratchpad_tags: str) -> None:
        self.n_prompted = len(scratchpad_tags)
        pairs = [(rf"<{tag}\s*>", rf"</{tag}\s*>") for tag in scratchpad_tags] + NATIVE_MARKS
        # Closers come first, since one of them starts as its opener does.
        closers = [f"(?P<close_{family}>{closer})" for family, (_, closer) in enumerate(pairs)]
        openers = [f"(?P<open_{family}>{opener})" for family, (opener, _) in enumerate(pairs)]
        # Trying every mark at every character would be twenty times slower.
        firsts = re.escape("".join(sorted({mark.lstrip("\\")[0] for pair in pairs for mark in pair})))
        self.pattern = re.compile(f"(?=[{firsts}])(?:{'|'.join(closers + openers)})", re.IGNORECASE)

    def split(self, text: str) -> Split:
        if worded := IN_WORDS.match(text):
            text = (
                f"<think>{worded['reasoning']}{'</think>' if worded['closer'] else ''}{text[worded.end() :]}"
            )
        visible: list[str] = []
        hidden: dict[int, list[str]] = {}
        inside: list[int] = []
        start = 0
        for mark in self.pattern.finditer(text):
            (hidden[inside[0]] if inside else visible).append(text[start : mark.start()])
            start = mark.end()
            action, _, number = str(mark.lastgroup).partition("_")
            family, is_new = int(number), int(number) not in hidden
            if action == "open" and family not in inside:
                inside.append(family)
                hidden.setdefault(inside[0], [])
            elif action == "close" and family in inside:
                del inside[inside.index(family) :]
            elif action == "close" and not inside and is_new:  # its opener was in the prompt
                hidden[family], visible = visible, []
        (hidden[inside[0]] if inside else visible).append(text[start:])

        def joined(families: list[int]) -> str | None:
            return (
                "\n".join(piece for each in families for piece in hidden[each]).strip() if families else None
            )

        prompted = [family for family in hidden if family < self.n_prompted]
        native = [family for family in hidden if family >= self.n_prompted]
        return Split(" ".join(visible), joined(prompted), joined(native), bool(inside))
