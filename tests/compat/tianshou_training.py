"""Train with Tianshou 0.4.2, resuming from the log. Usage: FOLDER [ENV STEP AT WHICH TO BE KILLED]"""

import os
import signal
import sys
from pathlib import Path

import gym
import numpy as np
import torch
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.policy import DQNPolicy
from tianshou.trainer import offpolicy_trainer
from tianshou.utils.net.common import Net
from torch.utils.tensorboard import SummaryWriter

import rollbook
from rollbook.compat.tianshou import BasicLogger


class FiveSteps(gym.Env):
    observation_space = gym.spaces.Box(0, 5, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        self.time = 0
        return np.zeros(1, np.float32)

    def step(self, action):
        self.time += 1
        return np.full(1, self.time, np.float32), float(action), self.time == 5, {}


def maybe_die(epoch, env_step):
    if sys.argv[2:] == [str(env_step)]:
        os.kill(os.getpid(), signal.SIGKILL)


folder = Path(sys.argv[1])
net = Net((1,), 2, hidden_sizes=[8])
policy = DQNPolicy(net, torch.optim.Adam(net.parameters()))
if (folder / "policy.pt").exists():
    policy.load_state_dict(torch.load(folder / "policy.pt"))
run = rollbook.start(folder / "runs", resume=True)
offpolicy_trainer(
    policy,
    Collector(policy, DummyVectorEnv([FiveSteps] * 2), VectorReplayBuffer(1000, 2)),
    Collector(policy, DummyVectorEnv([FiveSteps])),
    max_epoch=4,
    step_per_epoch=50,
    step_per_collect=10,
    episode_per_test=3,
    batch_size=8,
    update_per_step=0.2,
    train_fn=maybe_die,
    save_checkpoint_fn=lambda *counters: torch.save(policy.state_dict(), folder / "policy.pt"),
    resume_from_log=True,
    logger=BasicLogger(SummaryWriter(folder / "board"), run=run),
)
