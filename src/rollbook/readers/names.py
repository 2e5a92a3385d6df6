"""The names that tools and people give to the columns and settings that identify a point or a run."""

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
