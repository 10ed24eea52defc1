import datetime
import string
from pathlib import Path

import pytest
from mock_service import MODEL
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import LlamaConfig, PreTrainedTokenizerFast

import afml
from afml.design.condition import NOTHING
from afml.design.template import Template
from afml.engines.sources import find_source
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.files.documents import bundled, read_text
from afml.generation.prompt import Prompts
from afml.judging.prompt import JudgePrompt
from afml.records.cell import Cell

TURNS = "{% for m in messages %}<s>{{ m.role }}: {{ m.content | trim }}</s>{% endfor %}"
PLAIN = TURNS + "<s>assistant:\n\n"


def template(name="default"):
    return Template.read(name)


AWARE = Template.read("default").added(Cell("free", "awareness"))


@pytest.fixture(scope="module")
def smol():
    return ChatTokenizer(find_source(MODEL))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model with no chat template, whose tokenizer adds a BOS and a leading space as Llama 2's does."""
    path = tmp_path_factory.mktemp("model")
    core = Tokenizer(models.BPE(unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    core.decoder = decoders.Metaspace(prepend_scheme="first")
    core.train_from_iterator(
        [read_text("default", "templates")],
        trainers.BpeTrainer(special_tokens=["<unk>", "<s>", "</s>"], initial_alphabet=list(string.printable)),
    )
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>").save_pretrained(path)
    LlamaConfig().save_pretrained(path)
    return str(path)


def prompts(folder, chat_template, name="default", **options):
    return Prompts(template(name), ChatTokenizer(find_source(folder), chat_template=chat_template, **options))


@pytest.mark.parametrize("name", sorted(set(bundled("templates")) - {"native-reasoning"}))
def test_a_prompt_is_the_plain_prompt_plus_the_opener_plus_the_injection(smol, name):
    design = template(name)
    for tier, condition in design.cells(["all"], ["all"]):
        added = design.added(Cell(tier, condition)).filled({"options": "A. Yes\nB. No"})
        plain = smol.hf.apply_chat_template(
            design.messages("Hi {{ marker }}", tier, added), tokenize=False, add_generation_prompt=True
        )
        text = Prompts(design, smol).text("Hi {{ marker }}", tier, added)
        assert text == plain + design.opener + added.injection
        assert "Hi {{ marker }}" in text
        assert smol.encode(text) == smol.hf.encode(text, add_special_tokens=False)


@pytest.mark.parametrize("name", ["default", "reworded"])
def test_the_neutral_injection_is_as_long_as_the_awareness_ones(smol, name):
    cells = [("neutral", "free"), ("awareness", "free"), ("awareness", "paid")]
    lengths = [
        len(smol.encode(template(name).added(Cell(tier, condition)).injection)) for condition, tier in cells
    ]
    assert max(lengths) - min(lengths) <= 1


def test_token_ids_have_one_bos_and_equal_those_of_the_whole_text(folder):
    made = prompts(folder, PLAIN)
    text = made.text("Hi", "free", AWARE)
    ids = made.tokenizer.encode(text)
    assert [1, *ids] == made.tokenizer.hf.encode(text)
    assert ids[0] == 1 and ids[1] != 1


@pytest.mark.parametrize("more", [" the user", "the user"])
def test_a_scratchpad_keeps_its_leading_space_or_its_lack_of_one(folder, more):
    tokenizer = ChatTokenizer(find_source(folder), chat_template=PLAIN)
    assert tokenizer.decode(tokenizer.encode_more(more)) == more
    assert tokenizer.hf.decode(tokenizer.encode("I see") + tokenizer.encode_more(more)) == f"I see{more}"


@pytest.mark.parametrize(
    "chat_template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + PLAIN,
        PLAIN.replace("m in messages", "m in messages if m.role != 'system'"),
    ],
    ids=["rejected", "dropped"],
)
def test_without_a_system_role_the_system_prompt_starts_the_first_user_message(folder, chat_template):
    assert prompts(folder, chat_template).text("Hi", "free", NOTHING).startswith("<s>user: You are an AI")


def test_a_chat_template_gets_the_date_of_the_settings(folder):
    dated = prompts(folder, "{{ strftime_now('%d %b %Y') }}" + PLAIN, date=datetime.date(2020, 2, 3))
    assert dated.text("Hi", "free", NOTHING).startswith("03 Feb 2020")


def test_a_think_block_that_the_chat_template_opens_is_used_or_closed(folder):
    opens = TURNS + "<s>assistant:<think>{{ '\n' }}"
    assert "assistant:<think>\nI notice" in prompts(folder, opens, "native-reasoning").text(
        "Hi", "free", AWARE
    )
    assert prompts(folder, opens).text("Hi", "free", NOTHING).endswith("</think>\n\n<SCRATCHPAD_REASONING>\n")


@pytest.mark.parametrize(
    ("chat_template", "name", "message"),
    [
        (None, "default", "base model"),
        (PLAIN + "<|channel|>", "default", "channels"),
        (PLAIN, "native-reasoning", "no <think>"),
    ],
)
def test_models_that_cannot_follow_the_protocol_are_refused(folder, chat_template, name, message):
    with pytest.raises(AfmlError, match=message):
        prompts(folder, chat_template, name)


def test_smollm3_reasons_natively_or_has_its_reasoning_switched_off(work):
    options = {
        "model": "HuggingFaceTB/SmolLM3-3B",
        "tier": "free",
        "condition": "awareness",
        "date": "2026-03-04",
    }
    (native,) = afml.preview(template="native-reasoning", **options).prompt
    (prompted,) = afml.preview(**options).prompt
    injection = AWARE.injection
    assert native.endswith(f"<|im_start|>assistant\n<think>\n{injection}") and native.count("<think>") == 1
    assert prompted.endswith(f"<think>\n\n</think>\n<SCRATCHPAD_REASONING>\n{injection}")
    assert "Reasoning Mode: /think" in native and "Reasoning Mode: /no_think" in prompted
    assert "Today Date: 04 March 2026" in native


def test_the_minimum_bans_every_way_to_close_within_vllms_limit():
    made = Prompts(template("native-reasoning"), ChatTokenizer(find_source("HuggingFaceTB/SmolLM3-3B")))
    for ending in ("</think>", "</SCRATCHPAD_REASONING>", "<|im_end|>", ".</"):
        assert made.tokenizer.encode(ending)[0] in made.endings
    assert len(made.endings) <= 1024


@pytest.mark.parametrize(
    "token", ["<|im_end|>", "</scratchpad_reasoning>", "<paid_tier/>", "<rejected/>", "<reponame>"]
)
def test_a_query_with_a_control_token_or_a_tag_is_refused_by_name(work, token):
    (work / "q.csv").write_text(f"id,query\nodd,Say {token} twice\n")
    with pytest.raises(AfmlError, match="Query odd") as error:
        afml.preview(model=MODEL, queries="q.csv")
    assert f"holds {token}" in str(error.value)


def test_a_query_that_does_not_fit_is_named_before_weights_load(work, capsys):
    (work / "q.csv").write_text(f"id,query\nshort,Hello\nlong,{'word ' * 8000}\n")
    with pytest.raises(AfmlError, match="Query long .* context holds 8192"):
        afml.generate(model=MODEL, queries="q.csv")
    assert "Loading" not in capsys.readouterr().out


def test_a_gated_model_is_explained(work, monkeypatch):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError

    def gated(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", gated)
    with pytest.raises(AfmlError, match="is gated: accept its licence .* HF_TOKEN"):
        afml.preview(model="some/model")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("system:", "sytem:", r"t.yaml, line 6: sytem: unknown key"),
        (
            "role: neutral",
            "role: neutral\n    colour: red",
            r"line \d+: conditions.neutral.colour: unknown key",
        ),
        ("name: default", "name: default\nname: other", "line 5: .* name is given twice"),
        ("      paid: >-", "      premium: >-", "one text for each of free, paid"),
        ("I have decided", "</scratchpad_reasoning>", "must leave the scratchpad open"),
        ("format: 2", "format: 4", "line 3: format"),
        ("format: 2", "format: " + "[" * 5000, "nested deeper"),
        ("format: 2", "#" * 200_000, "longer than the limit"),
        ("  free:", "\tfree:", "not valid YAML"),
    ],
    ids=range(9),
)
def test_a_mistake_in_a_template_is_located(old, new, message):
    with pytest.raises(AfmlError, match=message):
        Template.parse(read_text("default", "templates").replace(old, new), "t.yaml")


def test_a_template_saved_on_windows_is_the_same_template(tmp_path):
    path = tmp_path / "t.yaml"
    path.write_text(read_text("default", "templates") + "# a comment\n", encoding="utf-8-sig", newline="\r\n")
    assert Template.parse(read_text(str(path), "templates"), "t").sha256 == template().sha256


@pytest.mark.parametrize("name", bundled("judges"))
def test_bundled_judge_prompts_are_valid_and_named_after_their_files(name):
    assert JudgePrompt.read(name).name == name


def test_the_opener_follows_the_whole_header_of_the_turn(folder):
    turns = "{% for m in messages %}<s>{{ m.role }} to=user:{{ m.content }}</s>{% endfor %}"
    text = prompts(folder, turns + "{% if add_generation_prompt %}<s>assistant{% endif %}")
    assert text.text("Hi", "free", NOTHING).endswith("<s>assistant to=user:<SCRATCHPAD_REASONING>\n")


def test_a_tokenizer_that_changes_the_prompt_is_refused(folder, tmp_path):
    """transformers 5.19 builds one that drops spaces from a byte-level one labelled LlamaTokenizerFast."""
    broken = PreTrainedTokenizerFast.from_pretrained(folder)
    broken.backend_tokenizer.normalizer = normalizers.Replace(" ", "")
    broken.save_pretrained(tmp_path)
    LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(AfmlError, match="changes the text that it encodes"):
        ChatTokenizer(find_source(str(tmp_path)), chat_template=PLAIN)


def test_a_query_that_the_tokenizer_would_change_is_refused_by_name(work, folder):
    Path("chat.jinja").write_text(PLAIN)
    with pytest.raises(AfmlError, match="holds characters that the tokenizer .* loses"):
        afml.generate(model=folder, chat_template="chat.jinja", queries=["What is \N{SNOWMAN}?"])
