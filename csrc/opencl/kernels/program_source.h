#pragma once

#include <string>
#include <vector>

#include "ops/program.h"

namespace tentacl::opencl {

// 16-bit floats and complex64 are held as their bits, so that no extension is needed.
const char* type_name(DType dtype);
// The same for sums and products, which wrap alike for all integers of a size.
const char* accumulator_name(DType dtype);

// A program as the OpenCL C function `name(0, inputs... name_CONSTANTS)`. Its constants are kernel
// parameters, so that new values need no new build.
struct ProgramSource {
  ProgramSource(const std::string& name, const Program& program);

  std::string code;
  std::string parameters;              // Each declaration begins with its comma.
  std::vector<std::string> constants;  // The bytes of each.
};

}  // namespace tentacl::opencl
