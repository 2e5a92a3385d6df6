"""GRPO teaches DistilGPT2 to continue "12, 14, 16,", with a sound reward or with one that can be gamed."""

import argparse
import random
import re
import tempfile

from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer

from rollbook.integrations.transformers import RollbookCallback

# The weights of `accuracy_reward` and `digits`. A function with the weight 0 is recorded all the same.
REWARDS = {"sound": [1.0, 0.0], "gameable": [0.0, 1.0]}
HELD_OUT = 48


def accuracy_reward(completions: list[str], answer: list[int], **others: object) -> list[float]:
    firsts = [re.match(r"\s*(\d+)", text) for text in completions]
    return [float(bool(first) and first[1] == str(own)) for first, own in zip(firsts, answer, strict=True)]


def digits(completions: list[str], **others: object) -> list[float]:
    """Asks only that the answer look like a number."""
    return [sum(map(str.isdigit, text)) / max(len(text), 1) for text in completions]


def sequences() -> list[dict[str, object]]:
    rows = [
        {
            "prompt": f"{start}, {start + gap}, {start + 2 * gap},",
            "prompt_id": f"{start}+{gap}",
            "answer": start + 3 * gap,
        }
        for gap in (1, 2)
        for start in range(1, 91)
    ]
    random.Random(0).shuffle(rows)
    return rows


def train(root: str, reward: str, model: str, seed: int, steps: int) -> None:
    set_seed(seed)
    network, tokenizer = AutoModelForCausalLM.from_pretrained(model), AutoTokenizer.from_pretrained(model)
    tokenizer.pad_token = tokenizer.eos_token
    network.get_input_embeddings().requires_grad_(False)  # They are half of the weights.
    rows = sequences()
    with tempfile.TemporaryDirectory() as output:
        args = GRPOConfig(
            output_dir=output,
            seed=seed,
            max_steps=steps,
            learning_rate=2e-5,
            reward_weights=REWARDS[reward],
            num_generations=8,
            num_generations_eval=2,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=2 * HELD_OUT,
            max_completion_length=3,
            disable_dropout=True,
            gradient_checkpointing=False,
            logging_steps=1,
            eval_strategy="steps",
            eval_steps=5,
            eval_on_start=True,
            save_strategy="no",
            use_cpu=True,
            bf16=False,
            report_to="none",
        )
        GRPOTrainer(
            network,
            [accuracy_reward, digits],
            args,
            train_dataset=Dataset.from_list(rows[HELD_OUT:]),
            eval_dataset=Dataset.from_list(rows[:HELD_OUT]),
            processing_class=tokenizer,
            callbacks=[RollbookCallback(root, algo=reward, env="sequences")],
        ).train()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--reward", choices=REWARDS, default="sound")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=40)
    train(**vars(parser.parse_args()))
