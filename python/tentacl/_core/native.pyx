# The bindings of the C++ core. The parts are one module, so that calls between them inline.
#
# cython: auto_pickle=False, c_string_type=unicode, c_string_encoding=utf8

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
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
import threading
import weakref
from functools import partial

import numpy as np

from tentacl._core import system
from tentacl._core.errors import DeviceError, UnsupportedError

cnp.import_array()
cpp.set_error_types((
    ValueError, TypeError, np.exceptions.AxisError, IndexError, MemoryError, DeviceError,
    UnsupportedError,
))

include "devices.pxi"
include "arrays.pxi"
include "parameters.pxi"
include "arithmetic.pxi"
include "tensor.pxi"
include "call.pxi"
include "operator.pxi"
include "definition.pxi"
include "plan.pxi"
include "tuning.pxi"
include "testing.pxi"
