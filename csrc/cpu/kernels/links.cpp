#include "cpu/kernels/links.h"

#include "cpu/kernels/vector_math.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

using V = Vec<float>;
constexpr int N = kLanes<float>;

// Calls visit(function) if the step is one of those that are most often chained.
template <class Visit>
TENTACL_INLINE bool with_function(Op op, const Visit& visit) {
  // clang-format off
  switch (op) {
    case Op::Add: visit([](V a, V b) TENTACL_LAMBDA { return a + b; }); break;
    case Op::Subtract: visit([](V a, V b) TENTACL_LAMBDA { return a - b; }); break;
    case Op::Multiply: visit([](V a, V b) TENTACL_LAMBDA { return a * b; }); break;
    case Op::Divide: visit([](V a, V b) TENTACL_LAMBDA { return a / b; }); break;
    case Op::Maximum: visit([](V a, V b) TENTACL_LAMBDA { return maximum(a, b); }); break;
    case Op::Minimum: visit([](V a, V b) TENTACL_LAMBDA { return minimum(a, b); }); break;
    case Op::Abs: visit([](V x) TENTACL_LAMBDA { return math::abs(x); }); break;
    case Op::Exp: visit([](V x) TENTACL_LAMBDA { return math::exp(x); }); break;
    case Op::Tanh: visit([](V x) TENTACL_LAMBDA { return math::tanh(x); }); break;
    default: return false;
  }
  // clang-format on
  return true;
}

template <int kVectors, class Lanes>
TENTACL_INLINE void run_block(std::span<const Link> links, void* result, const void* const* args,
                              int64_t first, Lanes lanes) {
  V values[kVectors];
  const auto next_array = [&]() TENTACL_LAMBDA {
    return [=, from = static_cast<const float*>(*args++) + first](int i)
               TENTACL_LAMBDA { return load(from + i * N, lanes); };
  };
  const auto update = [&](const auto& value_at) TENTACL_LAMBDA {
    unroll<kVectors>([&](int i) TENTACL_LAMBDA { values[i] = value_at(i); });
  };
  update(next_array());
  for (const Link& link : links) {
    with_function(link.op, [&](auto function) TENTACL_LAMBDA {
      if constexpr (std::is_invocable_v<decltype(function), V>) {
        update([&](int i) TENTACL_LAMBDA { return function(values[i]); });
      } else {
        const auto combine = [&](const auto& other) TENTACL_LAMBDA {
          if (!link.reversed)
            return update([&](int i) TENTACL_LAMBDA { return function(values[i], other(i)); });
          update([&](int i) TENTACL_LAMBDA { return function(other(i), values[i]); });
        };
        if (!link.constant) return combine(next_array());
        combine([other = splat(*link.constant)](int) TENTACL_LAMBDA { return other; });
      }
    });
  }
  unroll<kVectors>([&](int i) TENTACL_LAMBDA {
    store(static_cast<float*>(result) + first + i * N, values[i], lanes);
  });
}

}  // namespace

bool can_link(const Instruction& step) {
  return step.dtype == DType::Float32 && with_function(step.op, [](auto) {});
}

void run_links(std::span<const Link> links, void* result, const void* const* args, int64_t count) {
  constexpr int kVectors = 8;
  int64_t i = 0;
  for (; i + kVectors * N <= count; i += kVectors * N)
    run_block<kVectors>(links, result, args, i, AllLanes());
  for (; i < count; i += N)
    run_block<1>(links, result, args, i, int(std::min<int64_t>(N, count - i)));
}

void run_link_by_rows(Op op, Block<float> to, Block<const float> a, Block<const float> b,
                      int64_t rows, int64_t columns, const Stream& stream) {
  const auto along = [](const float* row) TENTACL_LAMBDA {
    return [=](int64_t i, auto lanes) TENTACL_LAMBDA { return load(row + i, lanes); };
  };
  const auto repeated = [](const float* row) TENTACL_LAMBDA {
    return [number = splat(*row)](int64_t, auto) TENTACL_LAMBDA { return number; };
  };
  const auto spaced = [](const float* row) TENTACL_LAMBDA {
    return [=](int64_t i, auto lanes)
               TENTACL_LAMBDA { return load_every_other(row + 2 * i, lanes); };
  };
  const auto with_reader = [&](int64_t stride, const auto& body) {
    stride == 1 ? body(along) : stride == 0 ? body(repeated) : body(spaced);
  };
  with_function(op, [&](auto function) {
    if constexpr (std::is_invocable_v<decltype(function), V, V>) {
      const auto run = [=, &stream](auto read_a, auto read_b) {
        for (int64_t row = 0; row < rows; ++row) {
          const auto x = read_a(a.data + row * a.row_stride);
          const auto y = read_b(b.data + row * b.row_stride);
          stream.write(to.data + row * to.row_stride, columns,
                       [&](int64_t i, auto lanes)
                           TENTACL_LAMBDA { return function(x(i, lanes), y(i, lanes)); });
        }
      };
      with_reader(a.column_stride, [&](auto read_a) {
        with_reader(b.column_stride, [&](auto read_b) { run(read_a, read_b); });
      });
    }
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
