// The interpreter would spread each scale and zero point over a tile, and pass floats from step to
// step through memory. Here all of them stay in registers.
#include "cpu/kernels/byte_arithmetic.h"

#include <bit>

#include "core/thread_pool.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/requantize.h"
#include "cpu/kernels/tile_grid.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

using V = Vec<float>;

// A float32 that is the same for all elements: a constant, or an operand's one value.
struct Number {
  int operand = -1;
  DType dtype = DType::Float32;
  float constant = 0;

  V read(const Address* operands) const {
    if (operand < 0) return splat(constant);
    return splat(
        with_number_type(dtype, [&]<class T>(T) { return float(*operands[operand].host<T>()); }));
  }
};

struct Source {
  int operand;
  bool is_signed, is_uniform;
  Number zero_point, scale;
};

struct Formula {
  Op op;  // Dequantize, if there is only one source.
  Source a, b;
  Number zero_point, low, high;
};

class Matcher {
 public:
  Matcher(const Program& program, const Operands& operands)
      : code_(program.code), operands_(operands) {}

  std::optional<Formula> formula() {
    const Instruction& last = code_.back();
    if (last.op != Op::Quantize || size_of(last.dtype) != 1 || operands_.back().rank() != 1 ||
        !operands_.back().info.is_contiguous())
      return {};
    const Instruction& step = code_[last.args[0]];
    const bool is_binary = step.op == Op::Add || step.op == Op::Subtract || step.op == Op::Multiply;
    const Formula found{is_binary ? step.op : Op::Dequantize,
                        source(is_binary ? step.args[0] : last.args[0]),
                        source(is_binary ? step.args[1] : last.args[0]),
                        number(last.args[1]),
                        number(last.args[2]),
                        number(last.args[3])};
    return matches_ && !found.a.is_uniform ? std::optional(found) : std::nullopt;
  }

 private:
  // Which operand a value is; the first, if it is none.
  int operand(int value) {
    matches_ &= code_[value].op == Op::Input;
    const auto is_input = [](const Instruction& step) { return step.op == Op::Input; };
    return matches_ ? std::count_if(code_.begin(), code_.begin() + value, is_input) : 0;
  }
  bool is_uniform(int operand) const {
    return operands_[operand].strides()[0] == 0 || operands_[operand].shape()[0] == 1;
  }

  Number number(int value) {
    if (code_[value].op == Op::Constant)
      return {.constant = std::bit_cast<float>(uint32_t(code_[value].bits))};
    const int i = operand(code_[value].op == Op::Cast ? code_[value].args[0] : value);
    const DType dtype = operands_[i].dtype();
    matches_ &= is_uniform(i) && (is_integer(dtype) || (is_float(dtype) && !is_half(dtype)));
    return {i, dtype};
  }

  Source source(int value) {
    const Instruction& step = code_[value];
    if (!(matches_ &= step.op == Op::Dequantize)) return {};
    const int i = operand(step.args[0]);
    const bool lies_along = operands_[i].info.is_unit(0);
    matches_ &= size_of(operands_[i].dtype()) == 1 && (lies_along || is_uniform(i));
    return {i, is_signed(operands_[i].dtype()), !lies_along, number(step.args[1]),
            number(step.args[2])};
  }

  const std::vector<Instruction>& code_;
  const Operands& operands_;
  bool matches_ = true;
};

class ByteArithmetic final : public Kernel {
 public:
  ByteArithmetic(const Formula& formula, const Operands& operands)
      : formula_(formula),
        result_(operands.size() - 1),
        count_(operands.back().info.size()),
        threads_(threads_for(count_ * 1.6 / kLanes<float>)),
        piece_(task_elements(count_, threads_)) {}

  void run(const Address* operands) const override {
    parallel_for(ceil_div(count_, piece_), threads_, [&](int64_t task) {
      const auto combine = [&](const auto& function)
                               TENTACL_LAMBDA { run_piece(operands, task * piece_, function); };
      // clang-format off
      switch (formula_.op) {
        case Op::Add: return combine([](V a, V b) TENTACL_LAMBDA { return a + b; });
        case Op::Subtract: return combine([](V a, V b) TENTACL_LAMBDA { return a - b; });
        case Op::Multiply: return combine([](V a, V b) TENTACL_LAMBDA { return a * b; });
        default: return combine([](V a) TENTACL_LAMBDA { return a; });
      }
      // clang-format on
    });
  }

 private:
  template <class Function>
  TENTACL_INLINE void run_piece(const Address* operands, int64_t first,
                                const Function& function) const {
    // Calls body(value_at), with a function that dequantises a vector of the source.
    const auto reading = [&](const Source& source, const auto& body) TENTACL_LAMBDA {
      const V zero_point = source.zero_point.read(operands), scale = source.scale.read(operands);
      const auto as = [&]<class T>(T) TENTACL_LAMBDA {
        const T* from = operands[source.operand].host<T>();
        const V only = dequantized(splat<int32_t>(*from), zero_point, scale);
        body([=, is_uniform = source.is_uniform](int64_t i, auto lanes) TENTACL_LAMBDA {
          return is_uniform ? only
                            : dequantized(load_widened(from + first + i, lanes), zero_point, scale);
        });
      };
      source.is_signed ? as(int8_t()) : as(uint8_t());
    };
    const V zero_point = formula_.zero_point.read(operands);
    const V low = formula_.low.read(operands), high = formula_.high.read(operands);
    uint8_t* const to = operands[result_].host<uint8_t>() + first;
    const auto write = [&](const auto&... sources) TENTACL_LAMBDA {
      for_each_vector<kLanes<float>>(
          std::min(piece_, count_ - first), [&](int64_t i, auto lanes) TENTACL_LAMBDA {
            const V x = function(sources(i, lanes)...);
            store_narrowed(to + i, quantized(in_register(x), zero_point, low, high), lanes);
          });
    };
    reading(formula_.a, [&](const auto& a) TENTACL_LAMBDA {
      if constexpr (std::is_invocable_v<Function, V>) {
        write(a);
      } else {
        reading(formula_.b, [&](const auto& b) TENTACL_LAMBDA { write(a, b); });
      }
    });
  }

  const Formula formula_;
  const size_t result_;
  const int64_t count_;
  const Threads threads_;
  const int64_t piece_;
};

}  // namespace

std::unique_ptr<Kernel> make_byte_arithmetic(const Program& program, const Operands& operands) {
  const auto formula = Matcher(program, operands).formula();
  return formula ? make_variant<ByteArithmetic>("elementwise.bytes", *formula, operands) : nullptr;
}

}  // namespace tentacl::cpu::TENTACL_ISA
