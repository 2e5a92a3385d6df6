"""TRL's GRPO teaches a tiny model to repeat a digit. Kill it and run it again: it goes on."""

import argparse
from pathlib import Path

from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

from rollbook.integrations.transformers import RollbookCallback

DIGITS = list("0123")


def tiny_model() -> tuple[LlamaForCausalLM, PreTrainedTokenizerFast]:
    words = ["<pad>", "<end>", "say", *DIGITS]
    splitter = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<pad>"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="<pad>", eos_token="<end>")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(words), pad_token_id=0, bos_token_id=None, eos_token_id=1, **sizes)
    return LlamaForCausalLM(config), tokenizer


def repeats(completions: list[str], digit: list[str], **others: object) -> list[float]:
    return [text.count(wanted) / 3 for text, wanted in zip(completions, digit, strict=True)]


def train(root: str, seed: int, steps: int) -> None:
    set_seed(seed)
    model, tokenizer = tiny_model()
    prompts = Dataset.from_list([{"prompt": f"say {digit}", "digit": digit} for digit in DIGITS])
    output = Path(root, f"checkpoints-{seed}")
    args = GRPOConfig(
        output_dir=str(output),
        seed=seed,
        max_steps=steps,
        learning_rate=1e-2,
        num_generations=8,
        per_device_train_batch_size=32,
        max_completion_length=3,
        logging_steps=1,
        eval_strategy="steps",
        eval_steps=4,
        save_steps=4,
        save_total_limit=2,
        use_cpu=True,
        bf16=False,
        report_to="none",
    )
    trainer = GRPOTrainer(
        model,
        repeats,
        args,
        train_dataset=prompts,
        eval_dataset=prompts.select([0]),
        processing_class=tokenizer,
        callbacks=[RollbookCallback(root, env="repeat-a-digit")],
    )
    # The trainer writes this file last, so a checkpoint that a kill cut short lacks it.
    whole = [state.parent for state in output.glob("checkpoint-*/trainer_state.json")]
    last = max(whole, key=lambda folder: int(folder.name.partition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=last and str(last))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=60)
    train(**vars(parser.parse_args()))
