from .errors import LearnmartError as LearnmartError
from .errors import LearnmartWarning as LearnmartWarning
from .market.client import Market as Market
from .models.model import Model as Model
from .reuse.active import ActiveReuse as ActiveReuse
from .reuse.mixture import mix as mix
from .specs.specification import Specification as Specification
from .specs.specnet.training import train_generator as train_generator

__version__: str
