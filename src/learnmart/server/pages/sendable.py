"""What the search form may send. Its script holds a chosen file to these rules before any byte leaves."""

import json
from functools import cache

from pydantic import TypeAdapter

from learnmart.specs.peer_files import TABLE_TYPES, TableFile
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specification import MAX_BYTES, Specification


@cache
def rules() -> str:
    """JSON: the largest file, the fewest rows behind a mean, and the JSON Schema of both formats."""
    schema = TypeAdapter(Specification | TableFile).json_schema()
    schema["$defs"][TableFile.__name__]["properties"]["type"]["enum"] = TABLE_TYPES
    return json.dumps({"maxBytes": MAX_BYTES, "minRows": MIN_ROWS, "schema": schema}, separators=(",", ":"))
