"""The logger "tentacl", and what TENTACL_DEBUG does to it."""

import logging
import os

LOGS_KERNELS = os.environ.get("TENTACL_DEBUG") == "1"
logger = logging.getLogger("tentacl")

if LOGS_KERNELS:
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    _handler.addFilter(lambda _: len(logger.handlers) == 1 and not logging.root.handlers)
    logger.addHandler(_handler)
    logger.setLevel(logging.DEBUG)
