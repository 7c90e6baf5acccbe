"""Sample the example's episodes from the model that the example edits.

    python -m scripts.sample_episodes editor/example/explanations.jsonl

Sampling is seeded, but another processor or torch version rounds differently and so gives other
answers.
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from editor.example import MODEL

MAX_NEW_TOKENS = 400
BATCH = 16
PHRASINGS = (
    "Explain {}.",
    "Can you explain {}?",
    "Explain {} to a beginner.",
    "Please explain {} in your own words.",
)
TOPICS = {
    "batteries": "how batteries store energy",
    "bees": "how bees make honey",
    "black-holes": "what a black hole is",
    "bread": "why bread rises",
    "bridges": "how suspension bridges carry weight",
    "climate": "the greenhouse effect",
    "compilers": "what a compiler does",
    "democracy": "how a democracy works",
    "dna": "what DNA does",
    "earthquakes": "what causes earthquakes",
    "encryption": "how encryption protects a message",
    "evolution": "natural selection",
    "flight": "how aeroplanes stay in the air",
    "gravity": "gravity",
    "heart": "how the heart pumps blood",
    "inflation": "what inflation is",
    "internet": "how the internet works",
    "jazz": "what makes jazz different from other music",
    "magnets": "how magnets work",
    "memory": "how people form memories",
    "photosynthesis": "photosynthesis",
    "primes": "why prime numbers matter",
    "printing": "how the printing press changed Europe",
    "probability": "the idea of probability",
    "rain": "the water cycle",
    "recursion": "recursion in programming",
    "rome": "why the Roman Empire fell",
    "seasons": "why we have seasons",
    "sleep": "why we need sleep",
    "stocks": "how the stock market works",
    "tides": "what causes the tides",
    "vaccines": "how vaccines work",
}


def main(target: Path) -> None:
    torch.manual_seed(0)
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    prompts = [
        (task, {"role": "user", "content": phrasing.format(topic)})
        for (task, topic), phrasing in itertools.product(TOPICS.items(), PHRASINGS)
    ]
    with target.open("w", encoding="utf-8") as out:
        for start in range(0, len(prompts), BATCH):
            batch = prompts[start : start + BATCH]
            inputs = tokenizer.apply_chat_template(
                [[message] for _, message in batch],
                add_generation_prompt=True,
                padding=True,
                return_tensors="pt",
                return_dict=True,
            )
            rows = model.generate(
                **inputs, do_sample=True, temperature=0.7, top_p=0.9, max_new_tokens=MAX_NEW_TOKENS
            )[:, inputs["input_ids"].shape[1] :].tolist()
            for (task, message), ids in zip(batch, rows, strict=True):
                answer = tokenizer.decode(ids, skip_special_tokens=True)
                episode = {
                    "task": task,
                    "messages": [message, {"role": "assistant", "content": answer}],
                    "finish_reason": "stop" if tokenizer.eos_token_id in ids else "length",
                }
                out.write(json.dumps(episode, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
