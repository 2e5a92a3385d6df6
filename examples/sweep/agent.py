"""Tabular Q-learning on a slippery corridor, with a small reward close by and a large one at the far end."""

import random

LENGTHS = {"corridor-7": 7, "corridor-9": 9}
STEPS, EVALUATIONS, HORIZON, SLIP = 2_000, 5, 20, 0.2


def move(state, action, length, rng):
    """The next state, the reward, and whether the episode is over."""
    state += 1 if (action == 1) != (rng.random() < SLIP) else -1
    if state in (-1, length):
        return 1, 1.0 if state == length else 0.2, True
    return state, 0.0, False


def greedy(values, rng):
    return rng.randrange(2) if values[0] == values[1] else int(values[1] > values[0])


def evaluate(table, rng, episodes=20):
    total = 0.0
    for _ in range(episodes):
        state = 1
        for _ in range(HORIZON):
            state, reward, done = move(state, greedy(table[state], rng), len(table), rng)
            total += reward
            if done:
                break
    return total / episodes


def train(env, seed, lr, epsilon, gamma=0.95):
    """Yields the step and the mean return of each evaluation."""
    rng, state = random.Random(seed), 1
    table = [[0.0, 0.0] for _ in range(LENGTHS[env])]
    for step in range(1, STEPS + 1):
        action = rng.randrange(2) if rng.random() < epsilon else greedy(table[state], rng)
        after, reward, done = move(state, action, len(table), rng)
        target = reward + (0 if done else gamma * max(table[after]))
        table[state][action] += lr * (target - table[state][action])
        state = after
        if step % (STEPS // EVALUATIONS) == 0:
            yield step, evaluate(table, rng)
