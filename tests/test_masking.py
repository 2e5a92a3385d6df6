import json
import sys
from dataclasses import dataclass

import pytest

import rollbook
from rollbook.core.masking import mask, mask_text
from tests.support import cli

SECRET = "s3cr3tValue"
SECRET_NAMES = """hub_token api_key apiKey WANDB_API_KEY wandb_key password db.passwd token use_auth_token
    AWS_SECRET_ACCESS_KEY aws_access_key_id client_secret Authorization X-Api-Key slack_token api_keys
    gemini_key HUGGINGFACE_KEY api_key_openai token_hf github_pat jwt auth pwd secret_key_base"""
ORDINARY_NAMES = """max_tokens tokenizer pad_token eos_token token_budget special_tokens key rng_key obs_key
    metric_key password_file secret_agent keyboard author passes monkey stop_token api_key_env"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_is_masked_in_every_spelling(name):
    forms = [
        lambda value: {"outer": [{name: value}]},
        lambda value: ["train.py", f"--{name}", value, "--lr", "1"],
        lambda value: [f"--{name}={value}", f"+logger.{name}={value}"],
        lambda value: f"python train.py --{name} {value} --lr 1",
        lambda value: json.dumps({name: value, "lr": 1}),
        lambda value: f"Args({name}='{value}', lr=1)",
        lambda value: f"lr: 1\n{name}: {value}\nseed: 2",
        lambda value: f"|lr|1|\n|{name}|{value}|",
        lambda value: f"https://example.com/a?{name}={value}&b=1",
    ]
    for form in forms:
        assert mask(form(SECRET)) == form("***") == mask(form("***"))


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_an_ordinary_setting_is_kept(name):
    config = {name: "gpt2", "command": [f"--{name}", "gpt2", f"{name}=gpt2"]}
    assert mask(config) == config


def test_switches_and_references_are_kept():
    config = {"token": True, "api_key": None, "hub_token": "", "secret": 7, "my_token": "<eos>"}
    config |= {"password": "${oc.env:PASSWORD}", "command": ["--use_auth_token", "--lr", "1"]}
    config |= {"remote": "ssh://git@example.com:22/a", "url": "http://example.com:80/a@b", "sk": "sk-learn"}
    assert mask(config) == config


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("postgresql://me:{}@example.com/db", "p@ss"),
        ("https://{}@example.com/lab/code.git", SECRET),
        ("-t {}", "hf_" + "aB3" * 11),
        ("{}", "sk-proj-" + "aB3" * 11),
        ("-H 'X: Bearer {}'", SECRET),
        ("Server=a;Pwd={};", SECRET),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow+/="),
        ("--password={}", "two words, and more"),
    ],
)
def test_a_secret_is_known_by_its_form(form, secret):
    assert mask({"x": form.format(secret)}) == {"x": form.format("***")}


def test_code_keeps_its_expressions():
    code = 'token = next(words)\nos.environ["HF_TOKEN"] = "{0}"\napi_key: str = "{0}"\ntoken == "a"\n'
    code += 'add_argument("--hub-token", type=str, default="{0}")\nadd_argument("--api-key", "-k")'
    assert mask_text(code.format(SECRET), is_code=True) == code.format("***")


def holds_secret(folder):
    return any(SECRET.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_no_secret_is_written_or_sent_and_a_new_one_resumes_the_run(tmp_path, monkeypatch):
    @dataclass
    class Sink:
        write: object

        def close(self):
            pass

    def client(api_key):
        return lambda: api_key

    monkeypatch.setenv("SERVICE_TOKEN", SECRET + "2")
    monkeypatch.setattr(sys, "argv", ["train.py", "--hub_token", SECRET, "-t", SECRET + "2"])
    events, ids = [], set()
    for secret in (SECRET, SECRET + "rotated"):
        config = {"api_key": secret, "max_tokens": 5, "client": client(secret), "credentials": {"a": secret}}
        with rollbook.start(tmp_path, config=config, resume=True, sinks=[Sink(events.append)]) as run:
            run.update_config({"hub": {"token": secret}})
        ids.add(run.id)
    assert (len(ids), holds_secret(tmp_path), SECRET in repr(events)) == (1, False, False)
    assert rollbook.load(tmp_path).infos()[0].config["max_tokens"] == 5


def test_a_secret_that_was_stored_is_not_shown_and_its_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--hub_token", SECRET])
    arguments = {"algo": "a", "env": "e", "seed": 0, "config": {"api_key": SECRET}}
    with monkeypatch.context() as unmasked:
        for module in ("config", "provenance"):
            unmasked.setattr(f"rollbook.record.{module}.mask", lambda value, name="": value)
        with rollbook.start(tmp_path / "runs", **arguments) as old:
            old.log_episodes(1, 1, 1, split="eval")
    assert holds_secret(tmp_path)
    for words in (["show"], ["show", "--json"], ["ls", "--json"]):
        done = cli(*words, old.path)
        assert "***" in done.out and SECRET not in done.out + done.err
    with rollbook.start(tmp_path / "runs", **arguments, resume=True) as run:
        assert run.id == old.id


def test_another_tools_secret_is_neither_shown_nor_imported(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "progress.csv").write_text("step,return\n1,2\n2,3\n")
    (tmp_path / "old" / "config.json").write_text(json.dumps({"wandb_api_key": SECRET, "lr": 1}))
    assert rollbook.load(tmp_path / "old").infos()[0].config == {"wandb_api_key": "***", "lr": 1}
    assert cli("import", tmp_path / "old", tmp_path / "new").status == 0
    assert not holds_secret(tmp_path / "new")


def test_a_secret_beside_its_name():
    def config(value):
        return {"opts": ["hub_token", value], "env": [{"name": "HF_TOKEN", "value": value}]}

    assert mask(config(SECRET)) == config("***")
    assert mask([{"key": "Spread3v3Easy"}, {"key": "0a1b" * 10}]) == [
        {"key": "Spread3v3Easy"},
        {"key": "***"},
    ]
    assert mask({"skip": ["api_key", "lr"]}) == {"skip": ["api_key", "lr"]}
    assert mask_text(f"Authorization: Token {SECRET}") == "Authorization: ***"


def test_a_secret_of_the_config_is_masked_wherever_else_it_turns_up(tmp_path, monkeypatch):
    secret = SECRET + "AndMore"
    monkeypatch.setattr(sys, "argv", ["train.py", "-t", secret])
    with pytest.raises(ValueError), rollbook.start(tmp_path, config={"hub_token": secret}):
        raise ValueError(f"the hub refused {secret}")
    assert not holds_secret(tmp_path)


@pytest.mark.parametrize("depth", [1, 2])
def test_json_within_json_is_masked_and_stays_json(depth):
    text = json.dumps({"api_key": "plain words", "max_tokens": "512"})
    for _ in range(depth):
        text = json.dumps({"options": text})
    text = mask_text(text)
    for _ in range(depth):
        text = json.loads(text)["options"]
    assert json.loads(text) == {"api_key": "***", "max_tokens": "512"}
