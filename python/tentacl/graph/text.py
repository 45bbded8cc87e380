"""Text from files, made safe to print."""

import re

# Control codes, what breaks or reverses a line, and the bytes of a path that did not decode.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(item: object) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(item))
