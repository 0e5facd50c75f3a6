from .predicting import predict as predict
from .sampling import pool as pool
from .specifying import specify as specify
