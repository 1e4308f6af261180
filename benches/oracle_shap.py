"""Writes tests/fixtures/shap.json: XGBoost's SHAP values for the `xgb` cases of peers.json."""

import io
import json
from pathlib import Path

import numpy as np
from xgboost import DMatrix, XGBRegressor

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
ROWS = 8


def main() -> None:
    peers, cases = json.loads((FIXTURES / "peers.json").read_text()), []
    for case in (case for case in peers["cases"] if case["model"] == "xgb"):
        text = io.StringIO(peers["tables"][case["table"]])
        table = np.genfromtxt(text, delimiter=",", skip_header=1)
        train, rows = table[: peers["train"]], DMatrix(table[-ROWS:, :-1])
        model = XGBRegressor(tree_method="exact", **case["settings"])
        booster = model.fit(train[:, :-1], train[:, -1]).get_booster()
        found = {
            "shap": booster.predict(rows, pred_contribs=True),
            "interactions": booster.predict(rows, pred_interactions=True)[:, :-1, :-1],
        }
        own = {name: values.astype(float).round(6).tolist() for name, values in found.items()}
        cases.append({"table": case["table"], "settings": case["settings"], **own})
    (FIXTURES / "shap.json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
