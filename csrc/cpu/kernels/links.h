// Runs of float32 steps in which each reads the result of the one before. That value then stays in
// registers, where separate loops would store and load it at every step.
#pragma once

#include <optional>
#include <span>

#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/streaming.h"
#include "ops/program.h"

namespace tentacl::cpu::TENTACL_ISA {

struct Link {
  Op op;
  bool reversed;                  // The running value is its second argument.
  std::optional<float> constant;  // Its other argument, if it is one.
};

bool can_link(const Instruction& step);

// The running value starts as args[0]. The rest are for the links that need one, in turn.
void run_links(std::span<const Link> links, void* result, const void* const* args, int64_t count);

// One step with two arguments over some rows. A source's column stride is 0, 1 or 2.
void run_link_by_rows(Op op, Block<float> to, Block<const float> a, Block<const float> b,
                      int64_t rows, int64_t columns, const Stream& stream);

}  // namespace tentacl::cpu::TENTACL_ISA
