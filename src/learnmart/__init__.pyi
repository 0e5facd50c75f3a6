from . import errors as errors
from .data.mapping import ColumnMapping as ColumnMapping
from .data.mapping import ColumnRule as ColumnRule
from .drift.check import check_drift as check_drift
from .encoders.base import Encoder as Encoder
from .encoders.pixels import Pixels as Pixels
from .encoders.registry import register_encoder as register_encoder
from .errors import LearnmartError as LearnmartError
from .errors import LearnmartWarning as LearnmartWarning
from .mapping.models import apply_mapping as apply_mapping
from .mapping.models import propose_mapping as propose_mapping
from .market.client import Market as Market
from .models.conversion.wrappers import Estimator as Estimator
from .models.conversion.wrappers import HubModel as HubModel
from .models.conversion.wrappers import OnnxModel as OnnxModel
from .models.conversion.wrappers import TextClassifier as TextClassifier
from .models.conversion.wrappers import TorchModel as TorchModel
from .models.evaluation.scoring import evaluate as evaluate
from .models.evaluation.tuning import tune as tune
from .models.export.exporting import export as export
from .models.model import Model as Model
from .reuse.active import ActiveReuse as ActiveReuse
from .reuse.mixture import mix as mix
from .search.specnet.training import train_generator as train_generator
from .specs.specification import Specification as Specification
from .threads import set_threads as set_threads

__version__: str
