"""Compact JSON through json's own accelerator. Importing json, and `re` for it, costs more than a rerun's looks.

Whatever the accelerator cannot do, such as wording an error, is left to json.
"""

import contextlib
from typing import Any


class _AsJsonReads:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(text: str) -> Any:
    with contextlib.suppress(Exception):
        value, end = __import__("_json").make_scanner(_AsJsonReads)(text, 0)
        if end == len(text):
            return value
    import json

    return json.loads(text)


def dumps(value: Any) -> str:
    with contextlib.suppress(Exception):
        quick = __import__("_json")
        encode = quick.make_encoder({}, None, quick.encode_basestring, None, ":", ",", False, False, True)
        return "".join(encode(value, 0))
    import json

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
