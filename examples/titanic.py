"""Train XGBoost on the Titanic table, and audit LIME, shap and DiCE on it.

python examples/titanic.py [titanic.csv] [--report DIR]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import conformance

FEATURES = ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked"]
CATEGORICAL_FEATURES = ["pclass", "sex", "embarked"]
EXPLAINERS = ["lime.tabular_decile", "lime.tabular_continuous", "shap.tree", "dice.random"]


def generate_passengers(row_count=891):
    rng = np.random.default_rng(0)
    pclass = rng.choice([1, 2, 3], row_count, p=[0.24, 0.21, 0.55])
    sex = rng.choice(["female", "male"], row_count, p=[0.35, 0.65])
    age = rng.normal(42 - 5 * pclass, 13).clip(1, 80).round()
    log_odds = 1.2 + 2.5 * (sex == "female") - pclass + 1.5 * (age < 10)
    return pd.DataFrame(
        {
            "survived": 1 * (rng.logistic(size=row_count) < log_odds),
            "pclass": pclass,
            "sex": sex,
            "age": np.where(rng.random(row_count) < 0.2, np.nan, age),
            "sibsp": rng.poisson(0.5, row_count),
            "parch": rng.poisson(0.4, row_count),
            "fare": (rng.lognormal(0, 0.5, row_count) * 70 / pclass**1.7).round(2),
            "embarked": rng.choice(["C", "Q", "S"], row_count, p=[0.19, 0.09, 0.72]),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="the Kaggle table, as CSV")
    parser.add_argument("--report", default="reports")
    arguments = parser.parse_args()
    if arguments.table:
        table = pd.read_csv(arguments.table).rename(columns=str.lower)
    else:
        print("No table was given, so this run uses generated passengers, not the real ones.")
        table = generate_passengers()

    features = table[FEATURES].copy()
    for name in ("sex", "embarked"):
        features[name] = pd.factorize(features[name], sort=True, use_na_sentinel=False)[0]
    train, test, survived, test_survived = train_test_split(
        features, table["survived"], test_size=0.3, random_state=0
    )
    model = XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1).fit(train, survived)
    print(f"Accuracy on the held-out 30%: {model.score(test, test_survived):.0%}")

    report = conformance.audit(
        model, test, EXPLAINERS, categorical=CATEGORICAL_FEATURES, report=arguments.report
    )
    print(f"{report}\nReport: {arguments.report}/index.html")
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
