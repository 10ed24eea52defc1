"""Which judge the options stand for."""

from pathlib import Path

from afml.engines.loader import weights_class
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.hosted import HostedJudge, judge_service
from afml.judging.judge import Judge
from afml.judging.local import LocalJudge
from afml.judging.prompt import JudgePrompt
from afml.settings.options import JudgeModelSettings
from afml.settings.values import without_nulls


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
    settings: JudgeModelSettings, version: Version[JudgePrompt], threshold: float | None = None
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
    return HostedJudge(settings, version)
