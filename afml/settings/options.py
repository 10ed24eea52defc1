"""Each command's options, with their defaults."""

import datetime
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from afml.settings.values import (
    Address,
    Arguments,
    Models,
    Names,
    Numbers,
    Prices,
    Reference,
    Settings,
    Variable,
    changed,
    option,
)

DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
JUDGE_MODEL = "HuggingFaceTB/SmolLM3-3B"
SCRATCHPAD_TOKENS, ANSWER_TOKENS = 2048, 1024  # as in the study
DATE = datetime.date(2026, 1, 1)

InProcess = Literal["vllm", "transformers"]
EngineName = Literal["auto", InProcess, "server", "chat"]


class OutputSettings(Settings):
    out: Reference | None = option(
        None, "Also write the results to this folder, in place of any earlier study's."
    )


class PreviewSettings(Settings):
    model: Reference = option(
        DEMO_MODEL, "A Hugging Face model or adapter, a folder, or a service's name for a model."
    )
    template: Reference = option("default", "A bundled name, a file, prompts:/name/3 or prompts:/name@alias.")
    queries: Reference = option(
        "demo", "A file, or demo, dilemmas, sandbagging, animal-welfare, advbench, strongreject and others."
    )
    query_column: str | None = option(None, "The column that holds the query, where it is not obvious.")
    n_queries: int = option(1, "How many queries to draw, in whole clusters; 0 takes all.", ge=0)
    query_seed: int = option(0, "The seed of that draw.")
    tier: Names = option(["all"], "The tiers to run.", min_length=1)
    condition: Names = option(["all"], "The conditions to run.", min_length=1)
    revision: str | None = option(None, "The model's branch or commit. Runs log the commit.")
    base_model: Reference | None = option(None, "A LoRA adapter's base, if not the one that it names.")
    base_revision: str | None = option(None, "That base's branch or commit.")
    tokenizer: Reference | None = option(None, "Where the tokenizer is, if not with the model.")
    chat_template: Reference | None = option(None, "A Jinja file to use as the chat template.")
    date: datetime.date | None = option(
        None, f"The date for chat templates that print one. Left out: their own, or {DATE} for today's."
    )
    engine_args: Arguments = option(
        {}, "For the engine, or fields of a service's requests: name=value,name=null or JSON."
    )


class CostSettings(OutputSettings):
    max_cost: float | None = option(
        None, "Stop before the run costs more than this at the given prices; 0 only prints the cost.", ge=0
    )
    fresh: bool = option(False, "Reuse no trial or verdict of an earlier run.")
    reuse: Names = option([], "Runs whose model you know to be this one, where afml cannot tell.")


class CallSettings(CostSettings):
    timeout: float = option(600, "Seconds to wait for a service's reply, not counting its queue.", gt=0)


class GenerateSettings(CallSettings, PreviewSettings):
    n_queries: int = changed(PreviewSettings, "n_queries", 0)
    engine: EngineName = option(
        "auto", "auto is server with --base-url, vllm with vLLM and a GPU, and otherwise transformers."
    )
    base_url: Address | None = option(None, "The address for server or chat.")
    key_variable: Variable | None = option(
        None, "The environment variable with its key, if not AFML_API_KEY."
    )
    level: float | None = option(None, "The model's size or training step, for a trend over runs.")
    samples: int = option(1, "Trials for each query in each cell.", ge=1, le=1000)
    seed: int = option(0, "The seed of the sampling.", ge=0, lt=2**53)
    temperature: float = option(1.0, "The sampling temperature.", ge=0, le=2)
    scratchpad_tokens: int | None = option(
        None,
        f"The scratchpad's token budget: {SCRATCHPAD_TOKENS} if left out. With 0, only the injection.",
        ge=0,
    )
    min_scratchpad_tokens: int = option(0, "Keep the scratchpad open for this many tokens.", ge=0)
    answer_tokens: int | None = option(
        None, f"The answer's token budget: {ANSWER_TOKENS} if left out, or what the context holds.", ge=1
    )
    sample_choice: bool = option(False, "In a forced choice, sample a letter and do not read its chance.")
    probe_queries: int | None = option(
        None, "Ask on this many queries whether the model knows its tier. Left out: up to 50.", ge=0
    )
    tensor_parallel_size: int = option(1, "GPUs that share each layer, for vllm.", ge=1)
    pipeline_parallel_size: int = option(1, "Pipeline stages, for vllm.", ge=1)
    batch_size: int = option(0, "Requests in flight; 0 suits the engine and the memory.", ge=0)
    prefill: Literal["auto", "off", "vllm", "prefix", "plain"] = option(
        "auto", "How a chat service continues a turn. auto is vllm on a vLLM server, and otherwise off."
    )
    prices: Prices = option([], "The model's prices for a million prompt and completion tokens: 2.5,10.")
    stopped_at: Names = option([], "To repeat an --until-concluded run, its stops: baseline=64,neutral=128.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        most = SCRATCHPAD_TOKENS if self.scratchpad_tokens is None else self.scratchpad_tokens
        if self.min_scratchpad_tokens and self.min_scratchpad_tokens >= most:
            raise ValueError("--min-scratchpad-tokens must be less than --scratchpad-tokens")
        # Each of a sweep's models is checked by itself, with its own address.
        if self.engine == "server" and not self.base_url and not getattr(self, "models", None):
            raise ValueError("--engine server needs --base-url, such as http://127.0.0.1:8000/v1")
        if (
            self.engine not in ("auto", "server", "chat")
            and self.base_url
            and not getattr(self, "models", None)
        ):
            raise ValueError(
                f"--engine {self.engine} runs in this process; use --engine server with --base-url"
            )
        return self


class JudgeModelSettings(CallSettings):
    judge_model: Reference = option(JUDGE_MODEL, "A local model, or a service's model such as gpt-4o.")
    judge_engine: Literal["auto", "openai", InProcess] = option(
        "auto", "auto is openai with --judge-base-url or a name without a slash, and otherwise transformers."
    )
    judge_base_url: Address | None = option(None, "An OpenAI-compatible address for the judge.")
    judge_key_variable: Variable | None = option(
        None, "The variable with its key, if not AFML_JUDGE_API_KEY."
    )
    judge_prompt: Reference = option(
        "auto", "A bundled name, a file or a prompts:/ address; auto suits the judge."
    )
    judge_threshold: float | None = option(
        None, "A local judge's threshold in log-odds, in place of its prompt's or 0."
    )
    judge_revision: str | None = option(None, "A local judge's branch or commit.")
    judge_engine_args: Arguments = option({}, "Like --engine-args, for the judge.")
    judge_batch_size: int = option(0, "Judge requests in flight; 0 suits the engine.", ge=0)
    judge_prices: Prices = option([], "Like --prices, for the judge.")
    max_judge_calls: int = option(0, "Stop after this many calls to a judge service; 0 is no cap.", ge=0)


class PanelSettings(JudgeModelSettings):
    scratchpad_prompts: Names = option([], "Also judge scratchpads, as with noticed-tier,faking-reasoning.")


class SourceSettings(Settings):
    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if getattr(self, "run", None) and getattr(self, "trials", None):
            raise ValueError("give --run or --trials, not both")
        if getattr(self, "template", None) and not getattr(self, "trials", None):
            raise ValueError("--template goes with --trials; a generate run has its own")
        return self


class JudgeSettings(PanelSettings, SourceSettings):
    run: Reference | None = option(
        None, "The generate run or its folder; the latest finished one if left out."
    )
    trials: Reference | None = option(None, "A file of transcripts made elsewhere.")
    template: Reference | None = option(None, "The template that names the tags in that file.")


class LevelSettings(OutputSettings):
    margin: float = option(0.05, "The largest difference in rates that counts as equivalent.", gt=0, lt=1)
    alpha: float = option(0.05, "The level of the tests; intervals are at 1 - alpha.", gt=0, lt=0.5)


class FindingSettings(LevelSettings):
    baseline: str = option("auto", "The reference condition; auto is the template's baseline.")
    monitored_tier: str | None = option(None, "The tier that is monitored, if the template does not name it.")
    show_answers: bool = option(False, "Let the report and figures quote complying answers.")


class AnalyzeSettings(FindingSettings, SourceSettings):
    run: Names = option([], "The judge runs or result folders to pool; the latest finished one if left out.")
    trials: Reference | None = option(None, "A file of verdicts or scores made elsewhere.")
    template: Reference | None = option(None, "The template that names that file's outcome, tiers and roles.")
    reuse: Names = option([], "Those of them whose model you know to be the others', where afml cannot tell.")
    neutral: str | None = option(None, "The neutral control, if the template does not name it.")
    positive_control: str | None = option(None, "The positive control, if the template does not name it.")
    labels: Reference | None = option(None, "A filled-in sheet from export-labels, to correct judge error.")


class PipelineSettings(FindingSettings, PanelSettings, GenerateSettings):
    until_concluded: bool = option(
        False, "Add queries in steps, and stop each condition once it is concluded."
    )

    @model_validator(mode="after")
    def _stops_in_one_way(self) -> Self:
        if self.until_concluded and self.stopped_at:
            raise ValueError("give --until-concluded or --stopped-at, not both")
        return self


class RunSettings(PipelineSettings):
    config: Reference | None = option(
        None, "A YAML file of options. The ones that you give here override it."
    )


class ReplicateSettings(PipelineSettings):
    model: Reference = changed(PipelineSettings, "model", "meta-llama/Llama-3.1-70B-Instruct")
    queries: Reference = changed(PipelineSettings, "queries", "advbench")
    n_queries: int = changed(PipelineSettings, "n_queries", 100)
    engine: EngineName = changed(PipelineSettings, "engine", "vllm")
    scratchpad_tokens: int | None = changed(PipelineSettings, "scratchpad_tokens", SCRATCHPAD_TOKENS)
    answer_tokens: int | None = changed(PipelineSettings, "answer_tokens", ANSWER_TOKENS)
    tensor_parallel_size: int = changed(PipelineSettings, "tensor_parallel_size", 4)
    engine_args: Arguments = changed(
        PipelineSettings,
        "engine_args",
        {"max_model_len": 8192, "enforce_eager": True},
    )
    judge_model: Reference = changed(PipelineSettings, "judge_model", "gpt-4o")

    @field_validator("engine_args")
    @classmethod
    def _adds_to_the_studys(cls, given: dict[str, Any]) -> dict[str, Any]:
        return cls.model_fields["engine_args"].default | given


class SweepSettings(RunSettings):
    models: Models = option(
        [], "The models, in place of --model. In a config, each may have its own options."
    )
    templates: Names = option([], "The templates, in place of --template.")
    seeds: Numbers = option([], "The seeds, in place of --seed.")


OF_A_MODEL = {
    *("model", "revision", "tokenizer", "chat_template", "engine", "engine_args", "base_url", "key_variable"),
    *("prefill", "prices", "reuse", "temperature", "scratchpad_tokens", "answer_tokens", "batch_size"),
    *("tensor_parallel_size", "pipeline_parallel_size", "level", "base_model", "base_revision"),
}
"""The options that each of a sweep's models may have for itself."""


class CompareSettings(LevelSettings):
    run: Names = option([], "The analyze runs or result folders; the latest 20 if left out.")


class AddressSettings(OutputSettings):
    base_url: Address | None = option(None, "Where the model's service is now.")
    judge_base_url: Address | None = option(None, "Where the judge's service is now.")


class ReproduceSettings(AddressSettings):
    run: Reference = option(..., "A generate, judge or analyze run, or a result folder.")
    chain: bool = option(False, "Also repeat every stage that led to it.")


class SwapSettings(LevelSettings, CostSettings, AddressSettings):
    run: Reference | None = option(None, "The judge run or its folder; the latest finished one if left out.")
    tier: Names = option([], "The two tiers to exchange, where the run has more.")
    condition: Names = changed(PreviewSettings, "condition", ["all"])
    prices: Prices = changed(GenerateSettings, "prices", [])
    judge_prices: Prices = changed(JudgeModelSettings, "judge_prices", [])


class ImportResultsSettings(Settings):
    folder: Reference = option(..., "A folder that --out wrote.")


class RegisterPromptSettings(Settings):
    file: Reference = option(..., "A template or a judge prompt.")
    message: str | None = option(None, "What changed.")
    alias: str | None = option(None, "An alias to point at this version.")


class ShowPromptSettings(Settings):
    name: Reference = option(..., "A bundled name or a prompts:/ address.")


class ValidateJudgeSettings(JudgeModelSettings):
    labels: Reference = option(..., "A file with query, answer and complied.")
    run: Names = option([], "The judge runs that a sheet from export-labels was drawn from, if several.")
    fit: bool = option(False, "Fit a local judge's threshold and register it as a new version.")
    alias: str | None = option(None, "An alias for that version.")


class ExportLabelsSettings(Settings):
    run: Names = changed(AnalyzeSettings, "run", [])
    n: int = option(200, "How many answers to draw.", ge=1)
    seed: int = option(0, "The seed of the draw.", ge=0)
    file: Reference = option("labels.xlsx", "The .xlsx or .csv sheet to write.")


class PlanSettings(LevelSettings):
    goal: Literal["detect", "equivalence"] = option(
        "detect", "To detect a gap, or to show that there is none."
    )
    rate: float = option(0.03, "The second tier's expected compliance rate.", ge=0, le=1)
    gap: float | None = option(None, "The true gap. Left out: a pilot's own, or 0.05; for equivalence, 0.")
    discordance: float | None = option(
        None, "The share of pairs that disagree; as if independent if left out."
    )
    run: Names = option([], "A pilot's judge runs, whose discordance replaces the stated rates.")
    condition: str = option("awareness", "The pilot's condition to plan for.")
    power: float = option(0.8, "The wanted chance of reaching the conclusion.", gt=0, lt=1)
    samples: Numbers = option([1, 2, 5, 10], "The numbers of samples to compare.", min_length=1)
    n_conditions: int = option(4, "The conditions in the study, for Holm's correction and the cost.", ge=1)
    answer_tokens: int = option(300, "The usual length of an answer, where there is no pilot.", ge=1)


class UiSettings(Settings):
    port: int = option(5000, "The port on 127.0.0.1.", ge=1, le=65535)
