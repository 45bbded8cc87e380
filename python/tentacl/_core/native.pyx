# The bindings of the C++ core. The parts are one module, so that calls between them inline.
#
# cython: auto_pickle=False, autotestdict=False, c_string_type=unicode, c_string_encoding=utf8

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_FillInfo, PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t, uintptr_t
from libc.stdlib cimport getenv
from libc.string cimport memcmp
from libcpp.memory cimport shared_ptr, unique_ptr
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.utility cimport move
from libcpp.vector cimport vector

from tentacl._core cimport cpp

import atexit
import operator
import re
import sys
import threading
import weakref
from functools import partial

import numpy as np

from tentacl._core import logs, system
from tentacl._core.errors import DeviceError, UnsupportedError
from tentacl._core.imports import importing
from tentacl._core.printing import tensor_repr

cnp.import_array()
cpp.set_error_types((
    ValueError, TypeError, np.exceptions.AxisError, IndexError, MemoryError, DeviceError,
    UnsupportedError,
))

cpp.logs_kernels = logs.LOGS_KERNELS


cdef int emit_logs() except -1:
    """Called after building, and with `logs_kernels` after running."""
    for record in cpp.take_log_records():
        logs.logger.log(record.level, (<bytes>record.message).decode(errors="replace"))
    return 0


include "devices.pxi"
include "arrays.pxi"
include "parameters.pxi"
include "arithmetic.pxi"
include "tensor.pxi"
include "call.pxi"
include "operator.pxi"
include "definition.pxi"
include "plan.pxi"
include "interop.pxi"
include "custom.pxi"
include "tuning.pxi"
include "testing.pxi"
