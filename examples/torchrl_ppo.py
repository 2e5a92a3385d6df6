"""TorchRL's PPO on CartPole. Kill it and run it again: it goes on from its last checkpoint."""

import argparse

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import Compose, GymEnv, RewardSum, StepCounter, TransformedEnv
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss

import rollbook
from rollbook.integrations.torchrl import RollbookLogger

ENV, BATCH = "CartPole-v1", 256


def train(root: str, seed: int, steps: int) -> None:
    torch.manual_seed(seed)
    env = TransformedEnv(GymEnv(ENV, categorical_action_encoding=True), Compose(RewardSum(), StepCounter()))
    env.set_seed(seed)
    logits = TensorDictModule(MLP(4, 2, num_cells=[64]), ["observation"], ["logits"])
    actor = ProbabilisticActor(
        logits, ["logits"], distribution_class=torch.distributions.Categorical, return_log_prob=True
    )
    loss = ClipPPOLoss(actor, ValueOperator(MLP(4, 1, num_cells=[64])), normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), 3e-3)

    with rollbook.start(root, algo="torchrl-ppo", env=ENV, seed=seed, resume=True) as run:
        logger, saved = RollbookLogger(run), run.path / "model.pt"
        parts = {"loss": loss, "optimizer": optimizer, "logger": logger}
        if saved.exists():
            for name, state in torch.load(saved, weights_only=False).items():
                parts[name].load_state_dict(state)  # The logger's supersedes what came after it.
        else:
            run.rewind(0)

        start = env.reset()
        for step in range(run.env_step + BATCH, steps + 1, BATCH):
            with torch.no_grad():
                batch = env.rollout(
                    BATCH, actor, auto_reset=False, break_when_any_done=False, tensordict=start
                )
                start = env.maybe_reset(env.step_mdp(batch[-1]))
                loss.value_estimator(batch)
            for _ in range(8):
                losses = loss(batch).select("loss_objective", "loss_critic", "loss_entropy")
                optimizer.zero_grad()
                sum(losses.values()).backward()
                optimizer.step()
            logger.log_episodes(batch, step)
            logger.log_metrics(losses, step)
            if step % (2 * BATCH) == 0:
                torch.save({name: part.state_dict() for name, part in parts.items()}, run.path / "draft.pt")
                (run.path / "draft.pt").replace(saved)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=10_240)
    train(**vars(parser.parse_args()))
