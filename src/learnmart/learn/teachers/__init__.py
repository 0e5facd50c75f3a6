"""Sources that only give opinions on the pool. A new kind is a `Teacher`, and a line in `opening`."""

from learnmart.learn.teachers.opening import list_teachers, open_teachers, without_teachers

__all__ = ["list_teachers", "open_teachers", "without_teachers"]
