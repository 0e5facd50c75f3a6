"""The child process of `inspection`. It prints nothing for a sound upload, and a `Problem` for any other."""

import json
import math
import sys
from pathlib import Path

from learnmart.errors import LearnmartError


def main(subject: str, folder: str, name: str, seconds: str, memory: str) -> None:
    if sys.platform == "linux":
        import resource

        # The parent watches the clock; the CPU limit is for when the parent is killed.
        cpu = math.ceil(float(seconds)) + 1
        for limit, value in [("CPU", cpu), ("DATA", int(memory)), ("CORE", 0)]:
            resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (value, value))
    blobs = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    try:
        _CHECKS[subject](blobs.pop(name), blobs)
    except LearnmartError as error:
        print(json.dumps({"error": type(error).__name__, "detail": str(error)}))


def _check_model(content: bytes, parts: dict[str, bytes]) -> None:
    from learnmart.models.checks import trial_run
    from learnmart.models.format.manifest import Manifest

    trial_run(Manifest.from_bytes(content), parts)


def _check_generator(content: bytes, _: dict[str, bytes]) -> None:
    from learnmart.specs.specnet.generator import Generator

    Generator.from_bytes(content)


def _check_encoder(content: bytes, parts: dict[str, bytes]) -> None:
    from learnmart.data.schema import Schema
    from learnmart.encoders.definitions import read_definition
    from learnmart.encoders.registry import restore_encoder
    from learnmart.models.checks import synthetic_row

    encoder = restore_encoder(read_definition(content), parts.__getitem__)
    encoder.encode(synthetic_row(Schema(kind=encoder.kind)))


_CHECKS = {"model": _check_model, "generator": _check_generator, "encoder": _check_encoder}

if __name__ == "__main__":
    main(*sys.argv[1:])
