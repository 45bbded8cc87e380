"""TFLite files: parsing.py reads one into structure.py's records, and interpreter.py replays it."""

from tentacl.importers.tflite.source import TFLiteSource

__all__ = ["TFLiteSource"]
