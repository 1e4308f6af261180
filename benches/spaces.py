"""One search space, spelled for subgrade and for Optuna."""

from collections.abc import Callable
from typing import Any

import optuna

# Per hyperparameter: its ends, and whether it is searched on a log scale.
Space = dict[str, tuple[float, float, bool]]
Settings = dict[str, Any]

XGB: Space = {
    "n_estimators": (20, 200, True),
    "learning_rate": (0.02, 0.4, True),
    "max_depth": (2, 7, False),
    "min_child_weight": (1.0, 16.0, True),
    "reg_lambda": (0.1, 30.0, True),
    "subsample": (0.5, 1.0, False),
    "colsample_bytree": (0.25, 1.0, False),
}


def options(model: str, space: Space) -> list[str]:
    ranges = (f"{name}={low}..{high}{':log' * log}" for name, (low, high, log) in space.items())
    return [f"--model={model}", *(f"--set={model}.{own}" for own in ranges)]


def optimise(space: Space, score: Callable[[Settings], float], trials: int, seed: int) -> float:
    """The best score that Optuna's default sampler, TPE, finds."""

    def objective(trial: optuna.Trial) -> float:
        drawn: Settings = {}
        for name, (low, high, log) in space.items():
            if isinstance(low, int):
                drawn[name] = trial.suggest_int(name, low, int(high), log=log)
            else:
                drawn[name] = trial.suggest_float(name, low, high, log=log)
        return score(drawn)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=trials)
    return float(study.best_value)
