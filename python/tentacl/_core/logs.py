"""Passes records to the logger "tentacl". `logging` is imported with the first one."""

import os

DEBUG, INFO = 10, 20
LOGS_KERNELS = os.environ.get("TENTACL_DEBUG", "0") not in ("", "0")


def log(level: int, message: str) -> None:
    import logging

    logger = logging.getLogger("tentacl")
    if LOGS_KERNELS and logger.level == logging.NOTSET:
        logger.setLevel(DEBUG)
        if not logger.hasHandlers():
            logger.addHandler(handler := logging.StreamHandler())
            handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    logger.log(level, "%s", message)
