from learnmart.models.steps.table import SECONDS_IN_DAY as SECONDS_IN_DAY
