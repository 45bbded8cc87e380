// Reductions and scans over any axes and lengths, from the primitives for one short axis. A long
// axis is cut into pieces whose results are reduced in turn, which keeps sums accurate and a device
// busy.
#pragma once

#include "ops/recipe.h"

namespace tentacl {

using Finish = std::function<Value(Value)>;

// Reduces map(src...) over the axes in which dst has one element and the sources have not. The
// sources broadcast, and none is empty. Null functions stand for the identity.
void reduce(Recipe& recipe, Reduce::Kind kind, Operands src, const Formula& map,
            const Finish& finish, const Operand& dst);
// The same into a new temporary of this shape.
Operand reduce(Recipe& recipe, Reduce::Kind kind, const Operands& src, const Formula& map,
               const Finish& finish, const Dims& shape);

// Over the last axis, in which dst has one element.
void find_extreme(Recipe& recipe, Reduce::Kind kind, const Operand& x, const Operand& dst);
// Along the last axis, in `dtype`.
void cumulate(Recipe& recipe, const Operand& x, const Operand& dst, DType dtype);

// The Moments of pieces of x, which has Normalize's four axes: (shifts, totals, counts), each with
// fewer elements in its last two. Nothing where x is too short or too scattered to gain by them.
std::optional<Operands> moments_of_pieces(Recipe& recipe, const Moments& step, const Operand& x);

// Stops the run if `condition` holds for the greatest of map(src...).
void fail_if_greatest(Recipe& recipe, const Operands& src, const Formula& map,
                      const Finish& condition, Error error);

// For kernels: sorts the leading axes into the first operand's memory order and merges them,
// leaving at least one. Returns whether neighbouring lanes should work along the last axis, not
// across it.
bool simplify_lines(Operands& operands);

}  // namespace tentacl
