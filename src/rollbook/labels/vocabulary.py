"""The names of well-known algorithms and environments, by which a path's parts are told apart."""

from __future__ import annotations

import re

_ALGOS = (
    "a2c|a3c|acer|acktr|apex|appo|ars|awac|bc|bcq|c51|coma|cpo|cql|crossq|curl|d3qn|d4pg|ddpg|ddqn|dqn|"
    r"dreamer(?:-?v\d)?|droq|drq(?:-?v2)?|focops|fqf|gail|grpo|happo|impala|ippo|iql|iqn|maddpg|mappo|mbpo|mpo|"
    "muzero|ppg|ppo2?|ppolag|pqn|qmix|qr-?dqn|qtran|r2d2|rainbow|redq|reinforce|sac|sarsa|td-?mpc2?|td3|td7|"
    "tqc|trpo|vdn|vpg"
)
KNOWN_ALGO = re.compile(rf"(?<![a-z0-9])(?:recurrent|maskable)?(?:{_ALGOS})(?![a-z0-9])", re.IGNORECASE)

# The DeepMind Control Suite names an env by a domain and a task. Papers add tasks: cheetah-run-backwards.
_CONTROL = (
    "(?:acrobot|ball_in_cup|cartpole|cheetah|cup|dog|finger|fish|hopper|humanoid|manipulator|pendulum|"
    "point_mass|quadruped|reacher|walker)[_-]"
    "(?:balance|bring|catch|easy|escape|fetch|flip|hard|hop|jump|run|spin|stand|swim|swingup|three|trot|turn|"
    "upright|walk)(?:[_-](?:back|backwards|ball|easy|front|hard|peg|poles|sparse))?"
)
# An underscore stands for any separator or none. Names that are everyday words, such as maze, are left out.
_GAMES = (
    "acrobot|ant|bipedal_walker(?:_hardcore)?|car_racing|cart_pole|cliff_walking|frozen_lake|half_cheetah|hopper|"
    "humanoid(?:_standup)?|inverted_(?:double_)?pendulum|lunar_lander(?:_continuous)?|"
    "mountain_car(?:_continuous)?|pendulum|pusher|reacher|swimmer|taxi|walker_2d|"
    "alien|amidar|assault|asterix|asteroids|atlantis|bank_heist|battle_zone|beam_rider|berzerk|bowling|boxing|"
    "breakout|centipede|chopper_command|crazy_climber|demon_attack|double_dunk|enduro|fishing_derby|freeway|"
    "frostbite|gopher|gravitar|ice_hockey|jamesbond|kangaroo|krull|kung_fu_master|montezuma_revenge|ms_pacman|"
    "name_this_game|pitfall|pong|private_eye|qbert|riverraid|road_runner|robotank|seaquest|skiing|solaris|"
    "space_invaders|star_gunner|time_pilot|tutankham|up_n_down|video_pinball|wizard_of_wor|yars_revenge|zaxxon|"
    "bigfish|bossfight|caveflyer|chaser|coinrun|dodgeball|fruitbot|heist|leaper|plunder|starpilot"
)
_SUITES = "dmc|atari|procgen"
# StarCraft's maps, such as 3s_vs_5z, and the particle worlds. A bare 3m is as often three million steps.
_MULTI_AGENT = (
    r"(?:\d+[a-z])+_vs_(?:\d+[a-z]+)+|(?:\d+c)?\d+s\d+z|MMM2?|"
    "simple_(?:adversary|crypto|push|reference|speaker_listener|spread|tag|world_comm)"
)
_CLASS = "(?-i:[A-Z][A-Za-z0-9]*[a-z]Env)"
_NAMES = "|".join([_CLASS, _MULTI_AGENT, _CONTROL, _GAMES.replace("_", "[_-]?")])
KNOWN_ENV = re.compile(rf"(?<![a-z0-9])(?:(?:{_SUITES})[_-])?(?:{_NAMES})(?![a-z0-9])", re.IGNORECASE)
ENV_ID = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)*?-(?:v\d+|bsuite|misc|MinAtar)(?![A-Za-z0-9])")
SB3_EVENTS = re.compile(r"[A-Z][A-Za-z0-9]*_\d+")  # Stable-Baselines3 numbers its folders: PPO_1, PPO_2.
_SEED = re.compile(r"(?<![a-z])seed[ _=-]?(\d{1,18})(?!\d)", re.IGNORECASE)
_SHORT_SEED = re.compile(r"(?P<algo>.+)_s(?P<seed>\d{1,18})")  # Spinning Up


def seed_in(name: str) -> int | None:
    found = _SEED.search(name)
    return int(found[1]) if found else int(short["seed"]) if (short := _SHORT_SEED.fullmatch(name)) else None


def names_algorithm(name: str) -> bool:
    return bool(KNOWN_ALGO.search(name))


def spellings(label: str) -> re.Pattern[str]:
    """Finds a label in a path, in any case, with any separators, and with or without suite and version."""
    words = re.split(r"[\s_/-]+", re.sub(rf"^(?:{_SUITES})[_-](?=.)|[_-]v\d+$", "", label))
    form = rf"(?:(?:{_SUITES})[_-])?" + r"[\s_-]?".join(map(re.escape, words)) + r"(?:[_-]?v\d+)?"
    # A short name could be a part of any word.
    return re.compile(form if len(label) > 5 else rf"(?<![a-z]){form}(?![a-z])", re.IGNORECASE)
