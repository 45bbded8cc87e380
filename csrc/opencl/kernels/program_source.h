#pragma once

#include <string>
#include <vector>

#include "ops/program.h"

namespace tentacl::opencl {

// float16 is held as its bits, so that no extension is needed.
const char* type_name(DType dtype);

// A program as the OpenCL C function `compute(0, inputs... CONSTANTS)`. Its constants are kernel
// parameters, declared by CONSTANT_PARAMETERS, so that new values need no new build.
struct ProgramSource {
  explicit ProgramSource(const Program& program);

  std::string code;
  std::vector<std::string> constants;  // The bytes of each.
};

}  // namespace tentacl::opencl
