"""Calls and their answers as lines of JSON, for tests/compatibility/.

Bytes are {"hex": ...}, or {"file": ...} for a file of the archive. A value that may differ between
machines or releases is recorded as {"any": TYPE}.
"""

import re

VARIES = re.compile(
    r".*_us|memory_bytes|used_bytes|resident_bytes|max_\w+|isa|core_id|message|preprocessing|"
    r"warnings|utilisation|saturated|cores|timeline"
)
TYPES = {"number": (int, float), "text": (str,), "flag": (bool,), "nil": (type(None),)}


def arguments_of(recorded, folder):
    if isinstance(recorded, list):
        return [arguments_of(item, folder) for item in recorded]
    if not isinstance(recorded, dict):
        return recorded
    if set(recorded) == {"file"}:
        return (folder / recorded["file"]).read_bytes()
    return {key: arguments_of(value, folder) for key, value in recorded.items()}


def record_of(value, varies=False):
    if isinstance(value, dict):
        return {
            key: record_of(item, varies or bool(VARIES.fullmatch(key)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [record_of(item, varies) for item in value]
    if varies:
        return {"any": next(name for name, types in TYPES.items() if type(value) in types)}
    return {"hex": value.hex()} if isinstance(value, bytes) else value


def differences(recorded, value, place="answer"):
    """Where `value` breaks with the record. A field that the record lacks is no break."""
    if isinstance(recorded, dict) and set(recorded) == {"any"}:
        if type(value) not in TYPES[recorded["any"]]:
            yield f"{place} was a {recorded['any']} and is {value!r}"
    elif isinstance(recorded, dict) and isinstance(value, dict):
        for key, item in recorded.items():
            if key in value:
                yield from differences(item, value[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(recorded, list) and isinstance(value, list) and len(recorded) == len(value):
        for index, pair in enumerate(zip(recorded, value)):
            yield from differences(*pair, f"{place}[{index}]")
    elif (now := record_of(value)) != recorded or type(now) is not type(recorded):
        yield f"{place} was {recorded!r:.100} and is {now!r:.100}"
