"""A phone company's customers, and the same as another firm would export them."""

import numpy as np
import pandas as pd
from scipy.special import expit


def customers(rows=1500, seed=0, older=0.0):
    """The table and who left. `older` moves the population."""
    random = np.random.default_rng(seed)
    contract = random.choice(["Month-to-month", "One year", "Two year"], rows, p=[0.55, 0.25, 0.2])
    table = pd.DataFrame(
        {
            "gender": random.choice(["Male", "Female"], rows),
            "age": random.normal(42 + 15 * older, 11, rows).clip(18).round(),
            "tenure": random.gamma(2, 15 * (1 + older), rows).clip(1).round(),
            "Contract": contract,
            "PaperlessBilling": random.choice(["Yes", "No"], rows, p=[0.7, 0.3]),
            "SeniorCitizen": (random.random(rows) < 0.16).astype(int),
            "MonthlyCharges": random.lognormal(4.1 + 0.4 * older, 0.35, rows).round(2),
            "SupportCalls": random.poisson(2 + older, rows),
            "RouterTemperature": random.normal(31, 6, rows).round(1),
            "Region": random.choice(["North", "South", "East", "West"], rows, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )
    risk = 1.6 * (contract == "Month-to-month") - 0.05 * table["tenure"] + 0.025 * table["MonthlyCharges"]
    risk += (
        0.7 * table["PaperlessBilling"].eq("Yes") + 0.3 * table["SupportCalls"] + 0.5 * table["SeniorCitizen"]
    )
    risk += 0.06 * table["RouterTemperature"] - 4.8
    return table, np.where(random.random(rows) < expit(1.5 * risk), "left", "stayed")


def exported(table):
    """Other names, codes and units, no `Region`, and one more column."""
    terms = {"Month-to-month": "monthly", "One year": "1 year", "Two year": "2 years"}
    return pd.DataFrame(
        {
            "sex": table["gender"].str[0],
            "age": table["age"],
            "tenure": (table["tenure"] * 365.25 / 12).round(),
            "contract": table["Contract"].map(terms),
            "paperless": table["PaperlessBilling"].eq("Yes"),
            "senior_citizen": table["SeniorCitizen"].map({0: "no", 1: "yes"}),
            "monthly_fee": (table["MonthlyCharges"] * 100).round(),
            "num_support_calls": table["SupportCalls"],
            "router_temp": (table["RouterTemperature"] * 1.8 + 32).round(1),
            "loyalty_points": np.random.default_rng(1).integers(0, 5000, len(table)),
        }
    )
