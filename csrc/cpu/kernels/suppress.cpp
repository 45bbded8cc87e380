// Each round takes the best box left and strikes out those that overlap it, so nothing is sorted.
#include <cmath>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lines.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

class Suppression final : public Kernel {
  using V = Vec<float>;
  static constexpr int N = kLanes<float>;

 public:
  Suppression(const Suppress& step, const Operands& operands)
      : step_(step),
        shape_(operands[1].shape()),
        out_(operands[2].strides()),
        limit_(operands[2].shape()[2]) {}

  void run(const Address* operands) const override {
    const int64_t count = shape_[2];
    parallel_for(shape_[0] * shape_[1], threads_for(shape_.product() * 0.5), [&](int64_t row) {
      const int64_t image = row / shape_[1];
      keep(operands[0].host<float>() + image * 4 * count, operands[1].host<float>() + row * count,
           operands[2].host<int32_t>() + image * out_[0] + row % shape_[1] * out_[1]);
    });
  }

 private:
  void keep(const float* boxes, const float* given, int32_t* kept) const {
    // The candidates, packed: four sides, a score (NaN once struck out), and a position.
    const int64_t total = shape_[2], pitch = round_up(total, N);
    float* sides = reinterpret_cast<float*>(thread_scratch(6 * pitch * sizeof(float)));
    float* scores = sides + 4 * pitch;
    auto* positions = reinterpret_cast<int32_t*>(scores + pitch);
    int64_t count = 0;
    for (int64_t first = 0; first < total; first += N) {
      if (first + N <= total && !any(load(given + first) >= step_.score_threshold)) continue;
      for (int64_t i = first; i < std::min(first + N, total); ++i) {
        if (!(given[i] >= step_.score_threshold)) continue;
        for (int side = 0; side < 4; ++side) sides[side * pitch + count] = boxes[side * total + i];
        scores[count] = given[i];
        positions[count++] = i;
      }
    }
    fill(scores + count, NAN, round_up(count, N) - count);

    const auto larger = [](V a, V b) TENTACL_LAMBDA { return b > a ? b : a; };
    for (int64_t round = 0; round < limit_; ++round) {
      const float most =
          fold_lanes(fold_line(scores, count, splat(-INFINITY), kUnchanged, larger), larger)[0];
      int64_t best = 0;
      while (best < count && !any(load(scores + best) == most)) best += N;
      while (best < count && scores[best] != most) ++best;
      kept[round * out_[2]] = best < count ? positions[best] : -1;
      if (best >= count) {
        count = 0;
        continue;
      }
      scores[best] = NAN;
      V own[4];
      for (int side = 0; side < 4; ++side) own[side] = splat(sides[side * pitch + best]);
      const V area = (own[2] - own[0]) * (own[3] - own[1]);
      for (int64_t i = 0; i < count; i += N) {
        const auto side = [&](int n) TENTACL_LAMBDA { return load(sides + n * pitch + i); };
        const auto shared = [&](int n) TENTACL_LAMBDA {
          return larger(V{}, minimum(own[n + 2], side(n + 2)) - maximum(own[n], side(n)));
        };
        const V both = shared(0) * shared(1),
                either = area + (side(2) - side(0)) * (side(3) - side(1)) - both;
        store(scores + i,
              ((both > 0) & (both / either > step_.iou_threshold)) ? splat(NAN) : load(scores + i));
      }
    }
  }

  const Suppress step_;
  const Dims shape_, out_;
  const int64_t limit_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Suppress& step, Operands& operands) {
  return make_variant<Suppression>("suppress.greedy", step, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
