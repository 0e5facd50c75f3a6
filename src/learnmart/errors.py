"""Every expected failure, with its exit code and HTTP status."""

import importlib
from types import ModuleType


class LearnmartError(Exception):
    """An expected failure. Its message is one line that names the cause and the way out."""

    exit_code = 1
    http_status = 400


class UsageError(LearnmartError, ValueError):
    """An argument that makes no sense, alone or with the others."""

    exit_code = 2


class DataError(LearnmartError, ValueError):
    """Rows or labels that cannot be read or used."""

    exit_code = 3
    http_status = 422


class PrivacyError(DataError):
    """Going on would give rows away."""


class ColumnsError(DataError):
    """A table that lacks a model's columns, or holds something else in them."""


class UnknownCodesError(ColumnsError):
    """A column in which a model knows none of the codes."""


class ModelError(LearnmartError):
    """A model that cannot be converted, is unsafe to run, or fails on the data."""

    exit_code = 4
    http_status = 422


class ExportError(ModelError):
    """A model that has no form as one ONNX graph."""

    @classmethod
    def because(cls, fault: str) -> "ExportError":
        return cls(f"The model cannot be exported: {fault}. Run it with `learnmart host`, or as a .lw file.")


class FormatError(LearnmartError):
    """A stored file that is damaged, or newer than this release."""

    exit_code = 4
    http_status = 422


class LimitError(LearnmartError):
    """Input past a stated limit of size, nesting, time or memory."""

    exit_code = 5
    http_status = 413


class RateLimitError(LimitError):
    """Too many requests in too short a time."""

    http_status = 429


class NotFoundError(LearnmartError):
    """No such learnware, version, blob or token."""

    exit_code = 6
    http_status = 404


class PurgedError(NotFoundError):
    """A version that the operator removed for good."""

    http_status = 410


class ConflictError(LearnmartError):
    """Something else already holds that name, version or file."""

    exit_code = 7
    http_status = 409


class BudgetError(ConflictError):
    """An answer for which the budget of labels has no room."""


class AuthenticationError(LearnmartError):
    """A token is needed, and none or an invalid one was given."""

    exit_code = 8
    http_status = 401


class ForbiddenError(LearnmartError):
    """A valid token that may not do this."""

    exit_code = 8
    http_status = 403


class UnavailableError(LearnmartError):
    """A server, database or download that cannot be reached just now."""

    exit_code = 9
    http_status = 503


class StorageError(LearnmartError):
    """A file or blob that cannot be written."""

    exit_code = 9
    http_status = 507


class DriftError(LearnmartError):
    """Rows that have drifted from those that the model learnt from."""

    exit_code = 11
    http_status = 422


class MissingExtraError(LearnmartError, ImportError):
    """An optional dependency that is not installed."""

    exit_code = 10
    http_status = 501


class LearnmartWarning(UserWarning):
    """Something the user should know that does not stop the work."""


def require_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}; install it with: pip install 'learnmart[{extra}]'"
        ) from error
