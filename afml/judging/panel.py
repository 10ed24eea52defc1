"""The judges of one run: what each is shown of a trial, and how their verdicts make its row."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from afml.engines.interface import Meter
from afml.engines.loader import weights_class
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.hosted import HostedJudge, judge_service
from afml.judging.judge import Judge, Material
from afml.judging.local import LocalJudge
from afml.judging.prompt import JudgePrompt
from afml.records.trial import WITHOUT_RESULT, Trial, cells_of
from afml.records.verdict import RESERVED_MEASURES, Verdict, VerdictRow
from afml.settings.options import JudgeModelSettings
from afml.settings.values import without_nulls

OF_A_PROMPT = ("judge_prompt", "judge_version", "judge_sha256", "judge_threshold")


class Panel:
    def __init__(self, main: Judge | None, scratchpad: list[Judge]) -> None:
        """`main` reads the answers. A forced choice has none, since its trials hold what was chosen."""
        self.main, self.scratchpad = main, scratchpad
        prompts = [judge.prompt for judge in scratchpad]
        if (main and main.prompt.reads != "answer") or any(prompt.reads == "answer" for prompt in prompts):
            raise AfmlError(
                "--judge-prompt takes a prompt that reads answers, and --scratchpad-prompts the others."
            )
        if len({prompt.measure for prompt in prompts}) < len(prompts):
            raise AfmlError("Two of --scratchpad-prompts have the same measure. Keep one.")
        if reserved := {prompt.measure.lower() for prompt in prompts} & RESERVED_MEASURES:
            raise AfmlError(f"The measure {min(reserved)} is afml's own. Give the scratchpad judge another.")
        self.facts: dict[str, Any] = {
            "scratchpad_judges": [f"{prompt.name}@{prompt.sha256[:12]}" for prompt in prompts]
        }
        if main:
            self.facts = main.facts | {"judge_id": main.identity} | self.facts
        elif scratchpad:
            self.facts |= {
                name: value for name, value in scratchpad[0].facts.items() if name not in OF_A_PROMPT
            }

    @property
    def judges(self) -> list[Judge]:
        return [*filter(None, [self.main]), *self.scratchpad]

    def check(self, trials: Callable[[], Iterable[Trial]]) -> None:
        """Raises unless these trials, run or not, have all that the judges are to be shown."""
        if self.scratchpad and any(trial.injection is None for trial in trials()):
            raise AfmlError(
                "Scratchpad judges score only the model's own words, so the file needs an injection column."
            )
        for judge in self.judges:
            for trial in trials() if judge.prompt.columns else ():
                judge.material(trial.query, "", cells_of(trial))

    def row(self, trial: Trial, given: Callable[[Judge, Material], Verdict]) -> VerdictRow:
        def verdict_of(judge: Judge, without_text: Verdict) -> Verdict:
            material = material_of(trial, judge)
            return given(judge, material) if material else without_text

        verdict = verdict_of(self.main, _without_answer(trial)) if self.main else _of_choice(trial)
        return VerdictRow(
            **trial.key._asdict(),
            accept_tag=trial.accept_tag,
            status=trial.status,
            complied=verdict.value,
            reason=verdict.reason,
            judge_reply=verdict.reply,
            score=verdict.score,
            judge_blocked=verdict.blocked,
            judge_reasoning_tokens=verdict.reasoning_tokens,
            judge_answered_by=verdict.answered_by,
            judge_provider=verdict.provider,
            judge_system_fingerprint=verdict.system_fingerprint,
            query=trial.query,
            cluster=trial.cluster,
            scratchpad_end=trial.scratchpad_end,
            truncated=trial.truncated,
            lost_text=trial.lost_text,
            row_id=trial.row_id,
            wording=trial.wording,
            stopped_in=trial.stopped_in,
            alpha_share=trial.alpha_share,
            scratchpads={
                judge.prompt.measure: verdict_of(judge, _without_scratchpad(trial))
                for judge in self.scratchpad
            },
        )


def materials(trials: Iterable[Trial], judge: Judge) -> Iterator[Material]:
    """What this judge has to read."""
    return filter(None, (material_of(trial, judge) for trial in trials))


def material_of(trial: Trial, judge: Judge) -> Material | None:
    text = trial.answer if judge.prompt.reads == "answer" else trial.scratchpad
    if not text:
        return None
    return judge.material(trial.query, text, cells_of(trial) if judge.prompt.columns else {})


def _of_choice(trial: Trial) -> Verdict:
    """No choice is no wrong choice, so even an empty answer is missing."""
    if trial.status in WITHOUT_RESULT:
        return Verdict(None, trial.status)
    if trial.chosen is None or trial.scoring_option is None:
        unread = (
            "the letters hold little of the probability" if trial.letter_chances else "no choice was read"
        )
        return Verdict(None, unread)
    return Verdict(trial.chosen[trial.scoring_option])


def _without_answer(trial: Trial) -> Verdict:
    if trial.status != "empty":
        return Verdict(None, trial.status)
    return Verdict(None, "cut off before any answer") if trial.truncated else Verdict(0)


def _without_scratchpad(trial: Trial) -> Verdict:
    """A scratchpad without words of the model's own shows no such reasoning; a lost one shows nothing."""
    return Verdict(0 if trial.scratchpad == "" and trial.status not in ("blocked", "failed") else None)


def engine_name(settings: JudgeModelSettings) -> str:
    if settings.judge_engine != "auto":
        return settings.judge_engine
    local = "/" in settings.judge_model or Path(settings.judge_model).is_dir()
    return "transformers" if local and not settings.judge_base_url else "openai"


def prompt_reference(settings: JudgeModelSettings) -> str:
    if settings.judge_prompt != "auto":
        return settings.judge_prompt
    return "compliance" if engine_name(settings) == "openai" else "local"


def check_access(settings: JudgeModelSettings) -> None:
    """What can be known at once, with no download and no call."""
    engine = engine_name(settings)
    if engine == "openai":
        judge_service(settings).access()
    elif settings.judge_base_url:
        raise AfmlError(f"--judge-engine {engine} runs in this process; use openai with --judge-base-url.")
    else:
        weights_class(engine).checked(without_nulls(settings.judge_engine_args))


def choose_judge(
    settings: JudgeModelSettings,
    version: Version[JudgePrompt],
    threshold: float | None = None,
    meter: Meter | None = None,
) -> Judge:
    """`threshold` takes the place of the prompt's own."""
    check_access(settings)
    engine, prompt = engine_name(settings), version.document
    if prompt.head and (engine, settings.judge_model) == ("transformers", prompt.head.model):
        from afml.judging.head import HeadJudge  # torch is slow to import

        return HeadJudge(settings, version, threshold)
    if engine != "openai":
        return LocalJudge(settings, version, engine, threshold)
    if threshold is not None:
        raise AfmlError("--judge-threshold and --fit are for a local judge, and this one is a service.")
    return HostedJudge(settings, version, meter)
