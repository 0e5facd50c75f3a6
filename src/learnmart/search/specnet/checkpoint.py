"""Training state on disk, as safetensors, so that an interrupted run goes on where it stopped."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from learnmart.errors import ConflictError, FormatError
from learnmart.storage import write_whole

FORMAT = 1


@dataclass
class TrainingState:
    """A run so far, with the weights that did best on the validation rows."""

    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    best_weights: dict[str, torch.Tensor]
    best_loss: float = float("inf")
    step: int = 0

    def save(self, path: Path, run: str) -> None:
        sections = {"network": self.network.state_dict(), "best": self.best_weights}
        sections |= {str(index): moments for index, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{section}/{name}": values.contiguous()
            for section, members in sections.items()
            for name, values in members.items()
        }
        facts = {"format": FORMAT, "run": run, "step": self.step, "best_loss": self.best_loss}
        write_whole(path, safetensors.torch.save(tensors, {name: str(fact) for name, fact in facts.items()}))

    def restore(self, path: Path, run: str) -> None:
        sections: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        try:
            with safetensors.safe_open(path, "pt") as stored:
                facts = stored.metadata()
                if int(facts["format"]) > FORMAT:
                    raise FormatError(f"{path} was made by a newer learnmart. Upgrade, or delete it.")
                if facts["run"] != run:
                    raise ConflictError(
                        f"{path} is from other data or settings. Delete it or choose another folder."
                    )
                for key in stored.offset_keys():
                    section, name = key.split("/")
                    sections[section][name] = stored.get_tensor(key).clone()
            self.step, self.best_loss = int(facts["step"]), float(facts["best_loss"])
            self.best_weights = sections.pop("best")
            self.network.load_state_dict(sections.pop("network"))
            moments = {int(index): members for index, members in sections.items()}
            self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        except (SafetensorError, OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
            raise FormatError(
                f"The checkpoint {path} is damaged. Delete it to train from the start."
            ) from error
