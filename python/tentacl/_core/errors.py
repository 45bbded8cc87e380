"""The exceptions that NumPy has no equivalent of."""


class DeviceError(RuntimeError):
    """A device is missing, or its driver failed."""

    __module__ = "tentacl"


class UnsupportedError(NotImplementedError):
    """The request is valid, but tentacl or this device cannot do it."""

    __module__ = "tentacl"


class ModelError(ValueError):
    """A model file is truncated, corrupt or otherwise not valid."""

    __module__ = "tentacl"
