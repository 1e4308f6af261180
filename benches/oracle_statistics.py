"""Writes tests/fixtures/statistics.json: a synthetic table, and what SciPy, statsmodels and
scikit-learn compute from it."""

import json
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import KFold, RepeatedKFold, train_test_split
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor

ROWS = 47


def splits(rows: int, folds: int, seed: int) -> dict[str, object]:
    train, test = train_test_split(np.arange(rows), test_size=0.25, random_state=seed)
    inner = [train[held] for _, held in KFold(folds, shuffle=True, random_state=seed).split(train)]
    repeated = RepeatedKFold(n_splits=folds, n_repeats=2, random_state=seed).split(np.arange(rows))
    return {
        "rows": rows,
        "folds": folds,
        "seed": seed,
        "train": train.tolist(),
        "test": test.tolist(),
        "folds_of_train": [held.tolist() for held in inner],
        "repeated": [held.tolist() for _, held in repeated],
    }


def main() -> None:
    generator = np.random.default_rng(9)
    a, c = generator.uniform(1, 9, ROWS).round(2), generator.integers(0, 4, ROWS) * 2.5
    b = (a + generator.normal(0, 1.5, ROWS)).round(2)
    y = (5 + 2 * a + c + a * generator.normal(0, 0.5, ROWS)).round(2)
    table, design = np.column_stack([a, b, c, y]), sm.add_constant(np.column_stack([a, b, c]))
    fit = sm.OLS(y, design).fit()
    predicted = 0.9 * fit.fittedvalues + 1
    errors, parity = y - predicted, stats.linregress(y, predicted)
    rmse = metrics.root_mean_squared_error(y, predicted)
    first, second = generator.normal(3, 1, 10), generator.normal(3.8, 1, 10)
    plain = stats.ttest_rel(first, second)
    corrected = np.mean(first - second) / np.sqrt((1 / 10 + 1 / 9) * np.var(first - second, ddof=1))
    fixture = {
        "csv": "a,b,c,y\n" + "".join(",".join(map(str, row)) + "\n" for row in table.tolist()),
        "predicted": predicted.tolist(),
        "metrics": {
            "rmse": rmse,
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
            "r": stats.pearsonr(y, predicted).statistic,
            "mse": metrics.mean_squared_error(y, predicted),
            "mre": metrics.mean_absolute_percentage_error(y, predicted),
            "rsd": rmse / np.std(y),
            "vaf": 100 * metrics.explained_variance_score(y, predicted),
            "u95": 1.96 * np.hypot(np.std(errors), rmse),
            "nrmse": 100 * rmse / np.ptp(y),
            "u": np.sqrt(1 - parity.rvalue**2),
            "a20": 100 * np.mean(np.abs(predicted / y - 1) <= 0.2),
            "slope": parity.slope,
            "intercept": parity.intercept,
        },
        "differences": (first - second).tolist(),
        "plain_t": [plain.statistic, plain.pvalue],
        "corrected_t": [corrected, 2 * stats.t.sf(abs(corrected), 9)],
        "breusch_pagan": het_breuschpagan(errors, sm.add_constant(predicted))[:2],
        "information": [fit.aic, fit.bic],
        "vif": [variance_inflation_factor(design, column) for column in (1, 2, 3)],
        "pearson": np.corrcoef(table.T).tolist(),
        "spearman": stats.spearmanr(table).statistic.tolist(),
        "column_y": [np.std(y, ddof=1), *np.quantile(y, [0.25, 0.5, 0.75]), stats.skew(y)],
        "splits": [splits(23, 5, 42), splits(130, 10, 0), splits(65, 3, 2**32 - 1)],
    }
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fixture.items())
    (Path(__file__).parent.parent / "tests" / "fixtures" / "statistics.json").write_text(
        f"{{\n{lines}\n}}\n"
    )


if __name__ == "__main__":
    main()
