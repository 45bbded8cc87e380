#pragma once

#include <array>
#include <vector>

#include "cpu/kernels/links.h"
#include "ops/program.h"

namespace tentacl::cpu::TENTACL_ISA {

// One step of a program over contiguous arrays. The result may be one of the arguments.
using Loop = void (*)(void* result, const void* const* args, int64_t count);

// Runs a program step by step over a tile that is small enough for all its values to stay in L1.
class Interpreter {
 public:
  static constexpr int64_t kTile = 512;
  static constexpr int64_t kTileBytes = kTile * 8;

  explicit Interpreter(const Program& program);

  // Such a program needs no scratch, and takes any count.
  bool is_single_step() const { return steps_.size() == 1 && constants_.empty(); }
  int64_t scratch_bytes() const { return registers_ * kTileBytes; }
  // Fills `scratch` for runs of up to `count` elements.
  void begin(std::byte* scratch, int64_t count) const;
  void run(std::byte* scratch, const void* const* inputs, void* result, int64_t count) const {
    for (const Step& step : steps_) {
      const void* args[kMaxArgs];
      for (int i = 0; i < step.arg_count; ++i) {
        args[i] = step.args[i] < 0 ? inputs[~step.args[i]] : scratch + step.args[i] * kTileBytes;
      }
      void* const to = &step == &steps_.back() ? result : scratch + step.result * kTileBytes;
      step.loop ? step.loop(to, args, count) : run_links(step.links, to, args, count);
    }
  }

 private:
  static constexpr int kMaxArgs = 12;
  // A place is a register in the scratch, or ~i for input i.
  struct Step {
    Loop loop;
    int result, arg_count;
    std::array<int, kMaxArgs> args;
    std::vector<Link> links;  // They run if there is no loop.
  };
  struct Constant {
    int place, size;
    uint64_t bits;
  };

  std::vector<Step> steps_;
  std::vector<Constant> constants_;
  int registers_ = 0;
};

}  // namespace tentacl::cpu::TENTACL_ISA
