from .errors import LearnmartError as LearnmartError
from .errors import LearnmartWarning as LearnmartWarning
from .market.client import Market as Market
from .models.conversion.wrappers import Estimator as Estimator
from .models.conversion.wrappers import OnnxModel as OnnxModel
from .models.conversion.wrappers import TextClassifier as TextClassifier
from .models.conversion.wrappers import TorchModel as TorchModel
from .models.model import Model as Model
from .models.pixels import Pixels as Pixels
from .reuse.active import ActiveReuse as ActiveReuse
from .reuse.mixture import mix as mix
from .specs.specification import Specification as Specification
from .specs.specnet.training import train_generator as train_generator

__version__: str
