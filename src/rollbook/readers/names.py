"""The names that tools and people give to the columns and settings that identify a point or a run."""

from rollbook.core.model import ENV_STEP

ALGO = ("algo", "algorithm", "algo_name", "alg", "agent", "method")
ENV = (
    "env",
    "env_id",
    "env_name",
    "environment",
    "gym_id",
    "task",
    "task_name",
    "game",
    "scenario",
    "map_name",
)
SEED = ("seed", "random_seed")
RUN = ("run", "run_id", "run_name", "dir_name")
# Only as a table's columns: in a config, "model" is a network, and "trial" no name.
ALGO_COLUMN = (*ALGO, "algorithm_name", "agent_name", "method_name", "exp_name", "model")
# Text that tells apart the experiments of one algorithm.
VARIANT_COLUMN = (
    *("exp_name", "experiment", "experiment_name", "exp", "variant", "condition", "setting", "config"),
    *("configuration", "ablation", "group", "label", "arm", "model"),
)
RUN_COLUMN = (*RUN, "trial", "trial_number", "repeat", "repetition", "replicate", "rep")
SPLITS = r"train(?:ing)?|eval(?:uation)?|test(?:ing)?|val(?:id(?:ation)?)?"
METRIC = ("metric", "metric_name", "tag", "key", "variable", "name")
VALUE = ("value", "metric_value", "val")
WALL_TIME = ("wall_time", "walltime", "_timestamp", "timestamp", "time", "datetime")

# These also count after a prefix, as in time/total_timesteps.
ENV_STEPS = (
    *("env_step", "env_steps", "environment_step", "environment_steps"),
    *("total_env_steps", "total_env_interacts", "total_timesteps", "timesteps_total", "num_timesteps"),
    *("num_env_steps_sampled_lifetime", "num_env_steps_sampled", "total_steps", "global_step", "actor_steps"),
    *(
        "global_steps",
        "total_step",
        "total_timestep",
        "num_steps_total",
        "timesteps_so_far",
        "env_interactions",
    ),
)
_OTHER_STEPS = {
    ENV_STEP: ("timestep", "timesteps", "step", "steps", "num_steps", "_step", "tcount"),
    "frame": ("total_frames", "frames", "frame"),
    "gradient_step": ("gradient_step", "gradient_steps", "learner_steps", "update", "updates"),
    "episode": ("episode", "episodes", "ep"),
    "iteration": ("iteration", "iterations", "training_iteration", "iter", "itr"),
    "epoch": ("epoch", "epochs"),
    "generation": ("generation",),
}
# Step columns, from the most to the least preferred, each with its clock.
STEP_CLOCKS = dict.fromkeys(ENV_STEPS, ENV_STEP) | {
    name: clock for clock, names in _OTHER_STEPS.items() for name in names
}
