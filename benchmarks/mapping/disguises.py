"""Three public tables, as another firm might export them. The method was fixed before these were written."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from learnmart import Market

TABLES = ("adult", "heart", "beijing_pm25")
POPULATIONS = ("same", "shifted")
OWNER_ROWS, POOL_ROWS, TEST_ROWS = 4000, 1000, 2000

# For each column: a synonym, an abbreviation or a longer form, and a name that says little.
NAMES = {
    "adult": {
        "age": "how_old respondent_age q1",
        "workclass": "sector_of_work work_cls q2",
        "fnlwgt": "census_multiplier fnl_wt q3",
        "education": "academic_level educ_lvl q4",
        "education_num": "school_years educ_no q5",
        "marital_status": "conjugal_situation mar_stat q6",
        "relationship": "family_position relshp q7",
        "race": "ancestry person_race q8",
        "sex": "gender_identity sx q9",
        "capital_gain": "stock_profits cap_gn q10",
        "capital_loss": "stock_writeoffs cap_ls q11",
        "hours_per_week": "time_worked weeklyHours q12",
        "native_country": "homeland native_cntry q13",
    },
    "heart": {
        "age": "how_old pt_age f_a",
        "sex": "gender_identity pt_sex f_b",
        "cp": "chest_symptom cp_type f_c",
        "trestbps": "blood_pressure rest_bps f_d",
        "chol": "lipid_level total_chol f_e",
        "fbs": "high_glucose fbs_flag f_f",
        "restecg": "ekg_result rest_ecg_res f_g",
        "thalach": "max_heart_rate thal_ach f_h",
        "exang": "effort_angina ex_ang_yn f_i",
        "oldpeak": "st_dip old_pk f_j",
        "slope": "st_incline slp f_k",
        "ca": "major_vessels ca_count f_l",
        "thal": "perfusion_scan thal_test f_m",
    },
    "beijing_pm25": {
        "year": "anno obs_year c01",
        "month": "calendar_month mth c02",
        "day": "day_number obs_day c03",
        "hour": "clock obs_hour c04",
        "PM10": "dust PM_10_level c05",
        "SO2": "sulfur_gas SO2Level c06",
        "NO2": "nitrogen_gas NO2Level c07",
        "CO": "monoxide COLevel c08",
        "O3": "ozone_level O3Level c09",
        "TEMP": "thermometer tmp c10",
        "PRES": "atmospheric_pressure prs c11",
        "DEWP": "dew_temperature dew_pt c12",
        "RAIN": "showers rain_amt c13",
        "wd": "wind_bearing wind_dir c14",
        "WSPM": "wind_velocity wspd c15",
    },
}
_POINTS = {"N": "North", "E": "East", "S": "South", "W": "West"}
# Codes that are not listed keep their words, run together with capitals.
CODES = {
    "workclass": {
        "Private": "priv",
        "Self-emp-not-inc": "sole trader",
        "Self-emp-inc": "own company",
        "Local-gov": "govt (local)",
        "State-gov": "govt (state)",
        "Federal-gov": "govt (federal)",
    },
    "education": {
        "HS-grad": "high school",
        "Some-college": "college, no degree",
        "Bachelors": "BA/BSc",
        "Masters": "master",
        "Doctorate": "doctoral",
        "11th": "grade 11",
        "10th": "grade 10",
        "9th": "grade 9",
    },
    "marital_status": {
        "Married-civ-spouse": "married (civilian)",
        "Never-married": "unmarried",
        "Widowed": "widow",
    },
    "relationship": {"Own-child": "son or daughter", "Other-relative": "relative"},
    "race": {
        "White": "W",
        "Black": "B",
        "Asian-Pac-Islander": "API",
        "Amer-Indian-Eskimo": "AIE",
        "Other": "O",
    },
    "sex": {"Male": "man", "Female": "woman", "male": "M", "female": "F"},
    "native_country": {"United-States": "U.S.", "Mexico": "MX", "Philippines": "PH"},
    "cp": {
        "typical_angina": "typical",
        "atypical_angina": "atypical",
        "non_anginal": "not angina",
        "asymptomatic": "none",
    },
    "fbs": {"yes": 1, "no": 0},
    "restecg": {"normal": "norm", "st_t_abnormality": "ST-T abnormal", "lv_hypertrophy": "hypertrophy"},
    "exang": {"yes": "TRUE", "no": "FALSE"},
    "slope": {"up": "ascending", "flat": "level", "down": "descending"},
    "thal": {"normal": "no defect", "fixed_defect": "fixed def.", "reversible_defect": "rev. defect"},
    "wd": lambda code: " ".join(map(_POINTS.get, code)),
}
# The user's value is the owner's times the first, plus the second. Knots and ppm are in no list of ours.
UNITS = {
    "adult": {
        "age": (365.25, 0),
        "capital_gain": (0.001, 0),
        "capital_loss": (100, 0),
        "hours_per_week": (60, 0),
        "fnlwgt": (0.001, 0),
    },
    "heart": {
        "age": (12, 0),
        "chol": (0.01, 0),
        "trestbps": (1.333224, 0),
        "oldpeak": (0.1, 0),
        "thalach": (60, 0),
    },
    "beijing_pm25": {
        "TEMP": (1, 273.15),
        "DEWP": (1.8, 32),
        "PRES": (0.750062, 0),
        "WSPM": (1.94384, 0),
        "RAIN": (1 / 25.4, 0),
        "CO": (0.000873, 0),
        "PM10": (0.001, 0),
    },
}


@dataclass(frozen=True)
class Split:
    owner: pd.DataFrame
    pool: pd.DataFrame
    test: pd.DataFrame


@dataclass(frozen=True)
class Disguise:
    """A third of the columns renamed, every category respelled, two units changed and two columns dropped."""

    names: dict[str, str]
    units: dict[str, tuple[float, float]]
    dropped: list[str]

    @classmethod
    def draw(cls, table: str, seed: int) -> "Disguise":
        random, columns = np.random.default_rng([seed, TABLES.index(table)]), list(NAMES[table])
        units = {str(name): UNITS[table][name] for name in random.permutation(list(UNITS[table]))[:2]}
        dropped = random.permutation([name for name in columns if name not in units])[:2].tolist()
        renamed = random.permutation([name for name in columns if name not in dropped])[
            : round(len(columns) / 3)
        ]
        return cls(
            {str(name): str(random.choice(NAMES[table][name].split())) for name in renamed}, units, dropped
        )

    def values(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with other codes and units, under the owner's names."""
        changed = {name: rows[name] * scale + offset for name, (scale, offset) in self.units.items()}
        for name in CODES.keys() & set(rows):
            changed[name] = (
                rows[name].astype(object).map(lambda code, name=name: respell(name, code), na_action="ignore")
            )
        return rows.assign(**changed)

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.values(rows).drop(columns=self.dropped).rename(columns=self.names)


def respell(column: str, code: str) -> object:
    codes = CODES[column]
    return codes(code) if callable(codes) else codes.get(code, code.title().replace("-", ""))


@cache
def split(folder: Path, table: str, population: str) -> Split:
    """A shifted user has other occupations, other hospitals, or other stations in a later year."""
    rows = common.load(folder, table)
    if population == "same":
        mine = rows.index % 2 == 1
        theirs = ~mine
    elif table == "beijing_pm25":
        stations = rows["group"].isin(sorted(rows["group"].unique())[::2])
        mine, theirs = stations & (rows["year"] >= 2016), ~stations & (rows["year"] < 2016)
    else:
        mine = rows["group"].isin(sorted(rows["group"].unique())[1::2])
        theirs = ~mine
    owner, user = (rows[chosen].drop(columns="group").reset_index(drop=True) for chosen in (theirs, mine))
    pool = min(POOL_ROWS, len(user) // 2)
    return Split(owner[:OWNER_ROWS], user[:pool], user[pool : pool + TEST_ROWS].reset_index(drop=True))


def features(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns="label")


def market_of(name: str, **tables: pd.DataFrame) -> Market:
    """A market with a model of each table. It is kept for later runs."""
    market = Market(common.scratch("mapping") / name)
    published = {listing.name for listing in market.listings()}
    for key, rows in tables.items():
        if (ref := f"owner/{key.lower()}") not in published:
            market.publish(ref, features(rows), rows["label"])
    return market


def owners_model(folder: Path, table: str, population: str):
    return market_of(f"{table}-{population}", model=split(folder, table, population).owner).load(
        "owner/model"
    )


def recorded(name: str, header: list[str], lines: list[list]) -> str:
    return common.kept_table(f"mapping-{name}", header, lines)
