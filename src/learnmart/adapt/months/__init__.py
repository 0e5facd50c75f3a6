"""What a session takes from last month's, and what it leaves for next month's."""

from learnmart.adapt.months.inheritance import Inheritance, inherit
from learnmart.adapt.months.previous import Previous, note_origin, open_previous
from learnmart.adapt.months.provenance import leave_for_next

__all__ = ["Inheritance", "Previous", "inherit", "leave_for_next", "note_origin", "open_previous"]
