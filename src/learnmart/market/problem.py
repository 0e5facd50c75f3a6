"""A failure as it travels between processes."""

from learnmart import errors
from learnmart.data.schema import Record


class Problem(Record):
    """`error` names a class in `learnmart.errors`, and `detail` is its message."""

    error: str
    detail: str

    def as_error(self) -> errors.LearnmartError:
        kind = vars(errors).get(self.error)
        if isinstance(kind, type) and issubclass(kind, errors.LearnmartError):
            return kind(self.detail)
        return errors.LearnmartError(self.detail)
