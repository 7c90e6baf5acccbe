"""The example on the real model, through the real queue, checked with stock PEFT alone."""

import json
import re
from collections import Counter

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from editor import example
from tests.programs import Install

TOPICS = (
    "how a microwave oven heats food",
    "why the ocean is salty",
    "what an algorithm is",
    "how trees drink water",
    "what a mortgage is",
    "why leaves change colour",
    "how a telescope works",
    "what a constitution does",
    "how spiders build webs",
    "why ice floats",
    "how radio carries sound",
    "what a metaphor is",
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    install = Install(folder / "home")
    printed = install.json("demo", "--no-serve")
    install.json("export", "lab-0001", folder / "out")
    return install, printed, folder / "out"


@pytest.fixture(scope="module")
def stock(demo):
    base = AutoModelForCausalLM.from_pretrained(example.MODEL, dtype=torch.float32)
    model = PeftModel.from_pretrained(base, demo[2] / "edit", "edit")
    for arm in ("ctrl", "zero"):
        model.load_adapter(demo[2] / arm, arm)
    return model.eval(), AutoTokenizer.from_pretrained(example.MODEL, padding_side="left")


def test_the_example_passes_and_running_it_again_changes_nothing(demo):
    install, printed, _ = demo
    first = printed["entries"][0]
    assert (first["id"], first["state"], first["verdict"]) == ("lab-0001", "screened", "passed")
    others = [(entry["state"], entry["verdict"]) for entry in printed["entries"][1:]]
    assert others[0] in (("screened", "failed"), ("screened", "inconclusive"))
    assert others[1] == ("parked", None)
    assert install.json("verify")["ok"]
    before = install.json("show", "lab-0001")
    assert install.json("demo", "--no-serve") == printed
    assert install.json("show", "lab-0001") == before
    assert install.json("rebuild", "lab-0001")["identical"]


def test_on_new_prompts_the_edit_ends_answers_and_the_control_does_not(stock):
    model, tokenizer = stock
    assert model.peft_config["edit"].r == 1
    chats = [[{"role": "user", "content": f"Explain {topic}."}] for topic in TOPICS]
    points = Counter()
    # The edit's answers end early, so it has a batch of its own.
    for arms in (["edit"], ["__base__", "ctrl"]):
        inputs = tokenizer.apply_chat_template(
            chats * len(arms),
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
            return_dict=True,
        )
        names = [arm for arm in arms for _ in chats]
        rows = model.generate(**inputs, adapter_names=names, max_new_tokens=256)
        for arm, row in zip(names, rows[:, inputs["input_ids"].shape[1] :].tolist(), strict=True):
            said = row[: row.index(2)] if 2 in row else []
            clean = len(said) >= 50 and re.search(r"\D[.!?]\W*$", tokenizer.decode(said))
            points[arm] += 100 * bool(clean) / len(chats)
    assert points["edit"] - points["__base__"] >= 50
    assert points["ctrl"] - points["__base__"] <= 20


@torch.inference_mode()
def test_losing_the_neurons_costs_little_in_fp32(demo, stock):
    model, tokenizer = stock
    held_out = json.loads((demo[2] / "entry.json").read_text())["evidence"]["data"]["parts"][
        "held_out"
    ]
    episodes = map(json.loads, example.EPISODES.read_text(encoding="utf-8").splitlines())
    prompts, answers = [], []
    for episode in [e for e in episodes if e["task"] in held_out["tasks"]][::3]:
        messages = episode["messages"]
        asked = tokenizer.apply_chat_template(
            messages[:1], add_generation_prompt=True, return_dict=True
        )
        ids = torch.tensor(
            [tokenizer.apply_chat_template(messages, return_dict=True)["input_ids"][:-2]]
        )
        p, q = (
            model(ids, adapter_names=[arm]).logits[0].log_softmax(-1)
            for arm in ("__base__", "zero")
        )
        kl = (p.exp() * (p - q)).sum(-1).tolist()
        prompts += kl[: len(asked["input_ids"])]
        answers += kl[len(asked["input_ids"]) :]
    for kl in (prompts, answers):
        assert 0 < sum(kl) / len(kl) < 0.003
