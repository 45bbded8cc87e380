#pragma once

#include <string>
#include <vector>

#include "ops/backend.h"

namespace tentacl::cpu {

Backend& backend();

// Backend::has_signed_bytes(). Arm multiplies bytes of one signedness, and x86 unsigned by signed.
#ifdef __aarch64__
inline constexpr bool kSignedBytes = true;
#else
inline constexpr bool kSignedBytes = false;
#endif

// The instruction sets that this processor can run, slowest first.
std::vector<std::string> supported_isas();
// The one that new plans use: at first TENTACL_CPU_ISA, or else the fastest.
std::string isa();
void set_isa(const std::string& name);

// Bytes of L2 cache that one core can count on.
int64_t l2_bytes();
// The share of the last cache that a result can expect to keep.
int64_t l3_bytes();

}  // namespace tentacl::cpu
