#include <cmath>

#include "ops/definition.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/sorting.h"

namespace tentacl {
namespace {

constexpr DType kFloat = DType::Float32, kInt = DType::Int32;

struct Detector {
  std::vector<double> scales;  // y, x, height, width.
  Suppress thresholds;
  int64_t most, most_per_class;
  bool regular;

  // (B, 4, N): ymin, xmin, ymax, xmax.
  Operand decode(Recipe& recipe, const Operand& encodings, const Operand& anchors) const {
    const Operand codes = recipe.as(encodings.transposed(), kFloat, true),
                  priors = recipe.as(anchors.transposed(), kFloat, true);
    const Operand boxes = recipe.temporary({codes.shape(), kFloat});
    for (int side = 0; side < 4; ++side) {
      const int axis = side % 2;
      recipe.map(
          {codes.at(1, axis), codes.at(1, 2 + axis), priors.at(0, axis), priors.at(0, 2 + axis)},
          [&](const Values& in) {
            const Value centre = in[0] / scales[axis] * in[3] + in[2];
            return centre + exponential(in[1] / scales[2 + axis]) * in[3] * (side < 2 ? -0.5 : 0.5);
          },
          boxes.at(1, side));
    }
    return boxes;
  }

  // `scores` is (B, N, classes), without the background.
  void lower(Recipe& recipe, const Operand& boxes, const Operand& scores,
             const Operands& dst) const {
    const int64_t batch = scores.shape()[0], count = scores.shape()[1];
    const auto lines = [&](int64_t length, DType dtype) {
      return recipe.temporary({{batch, length}, dtype});
    };
    const auto pick = [&](const Operand& x, const Operand& positions) {
      const Operand picked = lines(positions.shape()[1], x.dtype());
      gather_along(recipe, x, 1, positions, picked);
      return picked;
    };
    Operand candidates = recipe.as(scores.transposed(), kFloat, regular);
    if (!regular)
      candidates = reduce(recipe, Reduce::Max, {candidates}, {}, {}, Dims{batch, 1, count});
    const int64_t rounds = candidates.shape()[1];
    // There are always at least `most` places, though some stay empty.
    const int64_t limit = regular ? std::min({most_per_class, most, count}) : most,
                  places = std::max(rounds * limit, most);
    Operand kept = lines(places, kInt);
    const auto per_round = [&](const Operand& x) {
      return x.slice(1, 0, rounds * limit).split(1, rounds, limit);
    };
    recipe.fill(kept.slice(1, rounds * limit, places - rounds * limit), -1);
    recipe.add(thresholds, {boxes, candidates}, per_round(kept));
    Operand kept_scores = lines(places, kFloat), classes = lines(most, DType::Int64);
    recipe.fill(kept_scores, 0);
    gather_along(recipe, candidates, 2, per_round(kept), per_round(kept_scores));

    if (regular) {
      const Operand ranked = recipe.map({kept, kept_scores}, [](const Values& in) {
        return select(in[0] >= 0, in[1], -INFINITY);
      });
      sort_positions(recipe, ranked, true, classes);
      kept = pick(kept, classes);
      kept_scores = pick(kept_scores, classes);
      classes = recipe.map({classes}, [&](const Values& in) { return quotient(in[0], limit); });
    } else {
      const Operand rows = recipe.temporary({scores.shape().with(1, most), scores.dtype()});
      gather_along(recipe, scores, 1, kept.with_axis(2), rows);
      find_extreme(recipe, Reduce::ArgMax, rows, classes.with_axis(2));
    }
    const Operand corners = recipe.temporary({{batch, most, 4}, kFloat});
    gather_along(recipe, boxes.transposed(), 1, kept.with_axis(2), corners);
    const auto if_kept = [](const Values& in) { return select(in[0] >= 0, in[1], 0); };
    recipe.map({kept.with_axis(2), corners}, if_kept, dst[0]);
    recipe.map({kept, classes}, if_kept, dst[1]);
    recipe.map({kept, kept_scores}, if_kept, dst[2]);
    reduce(
        recipe, Reduce::Sum, {kept}, [](const Values& in) { return (in[0] >= 0).cast(kInt); }, {},
        dst[3].with_axis(1));
  }
};

void define_detection(Definition& op, Attrs& attrs) {
  op.expect_operands(3, 3);
  const Dims encodings = op.src[0].shape, scores = op.src[1].shape, anchors = op.src[2].shape;
  const int rank = encodings.size();
  require((rank == 2 || rank == 3) && encodings.back() >= 4, "encodings is ", encodings,
          ", but must be (N, 4) or (batch, N, 4)");
  const Dims batch = encodings.first(rank - 2);
  const int64_t count = encodings[rank - 2];
  require(anchors == Dims{count, 4} && count <= INT32_MAX, "anchors is ", anchors, ", but must be ",
          Dims{count, 4});
  require(scores.size() == rank && scores.first(rank - 1) == encodings.first(rank - 1),
          "scores is ", scores, ", but must have a row for each of the encodings ", encodings);
  const int64_t classes = attrs.integer("num_classes", scores.back() - 1);
  require(classes >= 1 && classes <= scores.back(), "scores ", scores, " has no room for ", classes,
          " classes");
  const Detector detector{
      attrs.reals("scales").value_or(std::vector<double>{10, 10, 5, 5}),
      {float(attrs.real("score_threshold", 0)), float(attrs.real("iou_threshold", 0.5))},
      attrs.integer("max_detections", 10),
      attrs.integer("detections_per_class", 100),
      attrs.choice("mode", {"fast", "regular"}) == 1};
  require(detector.scales.size() == 4, "scales must be four numbers: y, x, height and width");
  require(detector.most >= 1 && detector.most_per_class >= 1,
          "max_detections and detections_per_class must be positive");
  require(detector.thresholds.iou_threshold >= 0 && detector.thresholds.iou_threshold <= 1,
          "iou_threshold is ", detector.thresholds.iou_threshold, ", but must be from 0 to 1");
  const Dims list = batch + Dims{detector.most};
  op.dst = {{list + Dims{4}, kFloat}, {list, kInt}, {list, kFloat}, {batch, kInt}};
  op.first_weight = 2;
  op.lower = [=](Recipe& recipe, Operands src, Operands dst) {
    for (Operand& result : dst) {
      if (src[0].info.size() == 0) recipe.fill(result, 0);
      if (rank == 2) result = result.with_axis(0);
    }
    if (src[0].info.size() == 0) return;
    for (int i = 0; i < 2 && rank == 2; ++i) src[i] = src[i].with_axis(0);
    detector.lower(recipe, detector.decode(recipe, src[0].slice(2, 0, 4), src[2]),
                   src[1].slice(2, scores.back() - classes, classes), dst);
  };
}

// For boxes (batch, N, 4) and scores (batch, classes, N): the positions that each class keeps, best
// first, and then -1.
void define_suppress(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  const Dims boxes = op.src[0].shape, scores = op.src[1].shape;
  require(scores.size() == 3 && boxes == Dims{scores[0], scores[2], 4} && scores[2] <= INT32_MAX,
          "boxes is ", boxes, " and scores is ", scores,
          ", but they must be (batch, N, 4) and (batch, classes, N)");
  const Suppress step{float(attrs.real("score_threshold", 0)),
                      float(attrs.real("iou_threshold", 0))};
  op.dst = {{scores.with(2, attrs.integer("limit", 0)), kInt}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (src[1].info.size() == 0) return recipe.fill(dst[0], -1);
    recipe.add(step,
               {recipe.as(src[0].transposed(), kFloat, true), recipe.as(src[1], kFloat, true)},
               dst[0]);
  };
}

constexpr OperatorRow kOperators[] = {{"detection_postprocess", define_detection},
                                      {"suppress", define_suppress}};

}  // namespace

std::span<const OperatorRow> detection_operators() { return kOperators; }

}  // namespace tentacl
