"""Sources that only give opinions on the pool. A new kind is a `Teacher`, and a line in `opening`."""

from learnmart.learn.teachers.opening import open_teachers, without_teachers

__all__ = ["open_teachers", "without_teachers"]
