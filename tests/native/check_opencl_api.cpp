// Compiles only if csrc/opencl/api.h agrees with the Khronos headers.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>

#include <type_traits>

#include "opencl/api.h"

#define CHECK_CONSTANT(name, value) static_assert(CL_##name == (value), #name);
TENTACL_CL_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FUNCTION(name, ...) \
  static_assert(std::is_same_v<decltype(tentacl::opencl::Api::name), decltype(&cl##name)>, #name);
TENTACL_CL_FUNCTIONS(CHECK_FUNCTION)
