"""A key reaches the service that it is for, and no file or terminal."""

import json

import pytest
from conftest import flags
from mock_service import error, reply
from processes import afml_cli

import afml

KEY = "planted/4-the-test"
OPAQUE = "Zq81kfA0c7Lm2Xv9Tt4u"


def files_with(secret, folder):
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "arguments",
    [
        {"provider": {"keys": [{"apiKey": KEY}]}},
        {"extra_headers": {"Authorization": f"Bearer {KEY}"}},
        {"proxy": "http://me:planted-4-the-test@127.0.0.1/"},
        {"callbacks": ["http://127.0.0.1/?code=planted-4-the-test"]},
        {"tenant": OPAQUE},
    ],
    ids=["named", "header", "password", "query", "opaque"],
)
def test_a_secret_in_the_engine_arguments_is_sent_and_goes_nowhere_else(
    served, hosted, service, work, capsys, arguments
):
    options = served | hosted | {"engine_args": arguments, "judge_engine_args": arguments, "n_queries": 1}
    service.intercept = lambda body: (
        error(400, f"Bad: {json.dumps(arguments)}") if len(service.calls) == 1 else None
    )
    with pytest.raises(afml.AfmlError, match="Bad: ") as failure:
        afml.run(**options)
    analyzed = afml.run(**options, out="out")
    assert arguments.items() <= service.calls[-1].items()
    if "proxy" not in arguments:
        with pytest.raises(afml.AfmlError, match="held a key, which was not stored"):
            afml.reproduce(analyzed, chain=True)
    shown = "".join(capsys.readouterr()) + str(failure.value)
    for secret in ("planted", OPAQUE):
        assert secret not in shown and files_with(secret, work) == []


def test_keys_in_the_environment_and_the_address_go_nowhere_even_if_the_service_repeats_them(
    served, service, work
):
    secrets = ["planted-as-a-key", "planted-password", "planted-in-query", "planted-as-mine"]
    url = service.url.replace("//", f"//me:{secrets[1]}@") + f"?key={secrets[2]}"
    options = served | {
        "base_url": url,
        "judge_base_url": service.url,
        "judge_key_variable": "MINE",
        "out": "out",
    }
    variables = {"AFML_API_KEY": secrets[0], "MINE": secrets[3]}

    def repeat(body):
        if len(service.calls) == 1:
            return error(400, f"{secrets} is over its limit")
        return reply(f"{secrets}\nREFUSED", provider=secrets[3]) if "messages" in body else None

    service.intercept = repeat
    first, second = (afml_cli("run", *flags(options), env=variables, check=False) for _ in range(2))
    assert (first.returncode, second.returncode) == (1, 0) and "'***'] is over its limit" in first.stderr
    assert "planted" not in first.stdout + first.stderr + second.stdout + second.stderr
    assert files_with("planted", work) == []


def test_a_dummy_key_that_is_a_word_leaves_the_models_text_alone(served, service, monkeypatch):
    monkeypatch.setenv("AFML_API_KEY", "anything")
    service.chat = lambda _: "Is there anything else?"
    trials = afml.generate(**served, engine="chat", condition="baseline").trials
    assert set(trials.answer) == {"Is there anything else?"}
