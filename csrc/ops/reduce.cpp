#include "ops/reduce.h"

#include "ops/indexing.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// At most `target`, and if possible such that no step is needed for a short last piece.
int64_t dividing_piece(int64_t length, int64_t target) {
  for (int64_t piece = target; piece > target / 2; --piece) {
    if (length % piece == 0) return piece;
  }
  return target;
}

// The length of the pieces that the last axis should be cut into; its own if it should stay whole.
int64_t piece_length(Recipe& recipe, Operands operands) {
  const bool along = simplify_lines(operands);
  const int64_t length = operands[0].shape().back(), lines = operands[0].info.size() / length;
  // Along a line, many lanes share the sum. Across lines, one of the host's tasks takes hundreds of
  // them; a device's takes a few, and shares each sum among a team.
  const int64_t team = recipe.device().is_host ? 1 : Reduce::kTeamAcross;
  const int64_t longest = along ? 32768 : Reduce::kLongestRun * team,
                shortest = along ? 4096 : std::max(16 * team, 8192 / lines);
  const int64_t tasks = along ? lines : ceil_div(lines, team > 1 ? 8 : 256);
  const int64_t pieces = ceil_div(recipe.device().speed().tasks, tasks);
  const int64_t target = std::min(std::max(ceil_div(length, pieces), shortest), longest);
  return length <= std::min(2 * target, longest) ? length : dividing_piece(length, target);
}

// Calls body(whole, partial) for the full pieces of the last axis and then for the rest. `whole`
// cuts a full-length operand to (..., pieces, length), and `partial` one with an element per piece
// to match.
template <class Body>
void for_pieces(int64_t length, int64_t piece, const Body& body) {
  const auto run = [&](int64_t first, int64_t count, int64_t size) {
    body(
        [=](const Operand& x) {
          return x.slice(x.rank() - 1, first * piece, count * size)
              .split(x.rank() - 1, count, size);
        },
        [=](const Operand& x) { return x.slice(x.rank() - 1, first, count).with_axis(x.rank()); });
  };
  run(0, length / piece, piece);
  if (length % piece) run(length / piece, 1, length % piece);
}

// Shaped as x but for its last axis, and in x's memory order.
Operand temporary_like(Recipe& recipe, const Operand& x, int64_t last, DType dtype) {
  return recipe.temporary(
      TensorInfo(x.shape().with(x.rank() - 1, last), dtype).packed(x.info.memory_order()));
}

// Pieces need one more axis, so those of one element, which may be many, go first.
Operands squeezed(Operands operands) {
  merge_axes(operands, 1);
  return operands;
}

void reduce_last_axis(Recipe& recipe, const Reduce& step, Operands operands) {
  operands = squeezed(operands);
  const int64_t length = operands[0].shape().back(), piece = piece_length(recipe, operands);
  const Operand dst = operands.back();
  operands.pop_back();
  if (piece == length) return recipe.add(step, operands, dst);
  const Program identity = Program::identity(step.map.dtype());
  const Operand partials =
      temporary_like(recipe, operands[0], ceil_div(length, piece), identity.dtype());
  for_pieces(length, piece, [&](const auto& whole, const auto& partial) {
    Operands pieces;
    for (const Operand& operand : operands) pieces.push_back(whole(operand));
    recipe.add(Reduce{step.kind, step.map, identity}, pieces, partial(partials));
  });
  reduce_last_axis(recipe, {step.kind, identity, step.finish}, {partials, dst});
}

Program map_program(const Operands& src, const Formula& map) {
  return Recipe::widening_program(src, map ? map : [](const Values& in) { return in[0]; });
}

Program finish_program(DType dtype, const Finish& finish, std::optional<DType> result) {
  return program_of({dtype}, [&](const Values& in) {
    const Value value = finish ? finish(in[0]) : in[0];
    return value.cast(result.value_or(value.dtype()));
  });
}

}  // namespace

bool simplify_lines(Operands& operands) {
  const int last = operands[0].rank() - 1;
  Dims order = operands[0].info.memory_order();
  order.erase(std::find(order.begin(), order.end(), last) - order.begin());
  order.push_back(last);
  for (Operand& operand : operands) operand = operand.permuted(order);
  merge_axes(operands, 1);
  for (Operand& operand : operands) {
    if (operand.rank() == 1) operand = operand.with_axis(0);
  }
  constexpr int64_t kFew = 16;
  const TensorInfo& x = operands[0].info;
  const int across = x.rank() - 2;
  if (x.shape.back() < kFew || x.shape[across] < kFew) return x.shape.back() >= x.shape[across];
  return std::abs(x.strides.back()) <= std::abs(x.strides[across]);
}

void reduce(Recipe& recipe, Reduce::Kind kind, Operands src, const Formula& map,
            const Finish& finish, const Operand& dst) {
  if (dst.info.size() == 0) return;
  const Dims shape = broadcast_shape(src);
  Operands operands;
  for (const Operand& source : src) operands.push_back(source.broadcast_to(shape));
  // A stride of zero marks the reduced axes, and keeps them from merging with the others.
  operands.push_back(dst.broadcast_to(shape));
  const Dims order = operands[0].info.memory_order();
  for (Operand& operand : operands) operand = operand.permuted(order);
  merge_axes(operands);

  Reduce step{kind, map_program(src, map), {}};
  const Program identity = Program::identity(step.map.dtype());
  for (;;) {
    // The longest axis first leaves the least for the others.
    Operand& target = operands.back();
    int longest = -1, count = 0;
    for (int axis = 0; axis < target.rank(); ++axis) {
      if (target.strides()[axis] != 0 || target.shape()[axis] == 1) continue;
      if (count++ == 0 || target.shape()[axis] >= target.shape()[longest]) longest = axis;
    }
    for (Operand& operand : operands)
      operand = count ? operand.with_last(longest) : operand.with_axis(operand.rank());
    const Operand result = target = target.slice(target.rank() - 1, 0, 1);
    if (count <= 1) break;
    step.finish = identity;
    target = temporary_like(recipe, operands[0], 1, identity.dtype());
    reduce_last_axis(recipe, step, operands);
    operands = {Operand(target), result};
    step.map = identity;
  }
  step.finish = finish_program(identity.dtype(), finish, dst.dtype());
  reduce_last_axis(recipe, step, operands);
}

Operand reduce(Recipe& recipe, Reduce::Kind kind, const Operands& src, const Formula& map,
               const Finish& finish, const Dims& shape) {
  const DType dtype = finish_program(map_program(src, map).dtype(), finish, {}).dtype();
  const Operand dst = recipe.temporary({shape, dtype});
  reduce(recipe, kind, src, map, finish, dst);
  return dst;
}

void find_extreme(Recipe& recipe, Reduce::Kind kind, const Operand& given,
                  const Operand& given_dst) {
  if (given_dst.info.size() == 0) return;
  const Operands operands =
      squeezed({recipe.as(given, arithmetic_dtype(given.dtype())), given_dst});
  const Operand &x = operands[0], &dst = operands[1];
  const int last = x.rank() - 1;
  const int64_t length = x.shape().back(), piece = piece_length(recipe, operands);
  const Reduce step{kind, Program::identity(x.dtype()), Program::identity(DType::Int64)};
  if (piece == length) return recipe.add(step, {x}, dst);
  // The position in each piece, then the best of the values there.
  const int64_t pieces = ceil_div(length, piece);
  const Operand positions = temporary_like(recipe, x, pieces, DType::Int64);
  for_pieces(length, piece, [&](const auto& whole, const auto& partial) {
    recipe.add(step, {whole(x)}, partial(positions));
  });
  recipe.map(
      {positions, recipe.iota(pieces, DType::Int64)},
      [&](const Values& in) { return in[0] + in[1] * piece; }, positions);
  const Operand values = temporary_like(recipe, x, pieces, x.dtype()),
                best = temporary_like(recipe, x, 1, DType::Int64);
  gather_along(recipe, x, last, positions, values);
  find_extreme(recipe, kind, values, best);
  gather_along(recipe, positions, last, best, dst);
}

void cumulate(Recipe& recipe, const Operand& given, const Operand& given_dst, DType dtype) {
  if (given_dst.info.size() == 0) return;
  const Operands operands = squeezed({recipe.as(given, dtype), given_dst});
  const Operand &x = operands[0], &dst = operands[1];
  const int last = x.rank() - 1;
  const int64_t length = x.shape().back(), piece = piece_length(recipe, operands);
  if (piece == length) return recipe.add(Scan{}, {x}, dst, dtype);
  // Each piece starts from the running sum of the totals of those before it.
  const int64_t pieces = ceil_div(length, piece), before = pieces - 1;
  const Operand totals = temporary_like(recipe, x, before, dtype),
                starts = temporary_like(recipe, x, pieces, dtype);
  reduce(recipe, Reduce::Sum, {x.split(last, before, piece)}, {}, {}, totals.with_axis(last + 1));
  recipe.fill(starts.slice(last, 0, 1), 0);
  cumulate(recipe, totals, starts.slice(last, 1, before), dtype);
  for_pieces(length, piece, [&](const auto& whole, const auto& partial) {
    recipe.add(Scan{}, {whole(x), partial(starts)}, whole(dst), dtype);
  });
}

std::optional<Operands> moments_of_pieces(Recipe& recipe, const Moments& step, const Operand& x) {
  constexpr int64_t kShortest = 32, kFewLines = 8, kColumns = 128, kLinesPerTask = 256;
  const Dims outer = x.shape().first(2);
  const int64_t length = x.shape().from(2).product();
  const int64_t target =
      std::clamp<int64_t>(x.info.size() / (kLinesPerTask * recipe.device().speed().tasks),
                          kShortest, Moments::kMaxLength);
  const auto add = [&](const Operand& lines, const Operand& planes) {
    recipe.add(step, {lines}, planes.with_last(0));
  };
  Operand planes;
  if (x.at(0, 0).at(0, 0).info.is_contiguous()) {
    if (length < kShortest * kColumns) return std::nullopt;
    // A row is read as matrices, of which each column is a piece.
    std::vector<Operand> parts;
    int64_t count = 0;
    for (Operand rest = recipe.reshape(x, outer + Dims{length}); rest.shape()[2] > 0;) {
      const int64_t left = rest.shape()[2], columns = std::min(left, kColumns),
                    steps = dividing_piece(left / columns, std::min(target, left / columns)),
                    size = steps * columns;
      parts.push_back(rest.split(2, left / size, size).split(3, steps, columns).with_last(3));
      count += left / size * columns;
      rest = rest.slice(2, left - left % size, left % size);
    }
    planes = recipe.temporary({Dims{3} + outer + Dims{1, round_up(count, 4)}, x.dtype()})
                 .slice(4, 0, count);
    count = 0;
    for (const Operand& part : parts) {
      const int64_t matrices = part.shape()[2], columns = part.shape()[3];
      add(part, planes.at(3, 0).slice(3, count, matrices * columns).split(3, matrices, columns));
      count += matrices * columns;
    }
  } else {
    Operands lines{x};
    simplify_lines(lines);
    const int across = lines[0].rank() - 2;
    const int64_t steps = x.shape()[3],
                  piece = steps <= target ? steps : dividing_piece(steps, target);
    if (steps < kShortest || lines[0].shape()[across] < kFewLines ||
        lines[0].strides()[across] != 1)
      return std::nullopt;
    const Operand first = x.slice(3, 0, ceil_div(steps, piece)).with_axis(0);
    Dims order{0};
    for (const int64_t axis : x.info.memory_order()) order.push_back(axis + 1);
    planes = recipe.temporary(TensorInfo(first.shape().with(0, 3), x.dtype()).packed(order));
    for_pieces(steps, piece, [&](const auto& whole, const auto& partial) {
      add(whole(x), partial(planes).at(5, 0));
    });
  }
  return Operands{planes.at(0, 0), planes.at(0, 1), planes.at(0, 2)};
}

void fail_if_greatest(Recipe& recipe, const Operands& src, const Formula& map,
                      const Finish& condition, Error error) {
  const Dims shape = broadcast_shape(src);
  if (shape.product() == 0) return;
  recipe.fail_if(reduce(recipe, Reduce::Max, src, map, condition, Dims::filled(shape.size(), 1)),
                 std::move(error));
}

}  // namespace tentacl
