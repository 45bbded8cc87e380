// Transforms of any length from the primitive for short ones. Here complex operands are floats with
// a last axis of (real, imaginary), and real ones have one element there.
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "ops/definition.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// The primitive spends p steps on each element for a prime factor p.
constexpr int64_t kMaxRadix = 61;

// Nothing if a prime factor is too large.
std::optional<std::vector<int>> radices_of(int64_t n) {
  std::vector<int> radices;
  for (; n % 4 == 0; n /= 4) radices.push_back(4);
  for (int radix = 2; radix <= kMaxRadix; ++radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1 ? std::optional(radices) : std::nullopt;
}

// exp(-2 pi i turn(k) / n) for each k that `shape` has room for.
Operand roots(Recipe& recipe, const Dims& shape, int64_t n, DType dtype,
              const std::function<int64_t(int64_t)>& turn) {
  std::vector<double> table;
  table.reserve(2 * shape.product());  // Too many fail here, before memory fills.
  for (int64_t k = 0; k < shape.product(); ++k) {
    // Whole quarter turns are made by swapping, which is exact.
    const int64_t quarters = (turn(k) % n + n) % n * 4;
    const double angle = -std::numbers::pi / 2 * (quarters % n) / n;
    double real = std::cos(angle), imaginary = std::sin(angle);
    for (int64_t i = 0; i < quarters / n; ++i) imaginary = -std::exchange(real, imaginary);
    table.insert(table.end(), {real, imaginary});
  }
  return recipe.table(table, shape + Dims{2}, dtype);
}

Operand part(const Operand& z, int index) { return z.at(z.rank() - 1, index); }
Operand elements(const Operand& z, int64_t first, int64_t count, int64_t step = 1) {
  return z.slice(z.rank() - 2, first, count, step);
}
int64_t length_of(const Operand& z) { return z.shape()[z.rank() - 2]; }
Operand temporary_like(Recipe& recipe, const Operand& z, int64_t length, DType dtype) {
  return recipe.temporary({z.shape().first(z.rank() - 2) + Dims{length, 2}, dtype});
}

// dst is no factor. b is complex.
void multiply(Recipe& recipe, const Operand& a, const Operand& b, const Operand& dst) {
  const auto product = [](const Values& in) { return in[0] * in[1]; };
  if (a.shape().back() == 1) return recipe.map({a, b}, product, dst);
  if (dst.dtype() == DType::Float32) {
    const auto whole = [](const Operand& z) { return z.reinterpreted(DType::Complex64); };
    return recipe.map({whole(a), whole(b)}, product, whole(dst));
  }
  const Operands parts{part(a, 0), part(a, 1), part(b, 0), part(b, 1)};
  recipe.map(parts, [](const Values& in) { return in[0] * in[2] - in[1] * in[3]; }, part(dst, 0));
  recipe.map(parts, [](const Values& in) { return in[0] * in[3] + in[1] * in[2]; }, part(dst, 1));
}

void transform(Recipe& recipe, const Operand& x, const Operand& dst);

// Cooley and Tukey: transforms of the columns of an (n1, n2) matrix, twiddles, and then of its
// rows.
void transform_in_two_steps(Recipe& recipe, const Operand& x, const Operand& dst) {
  const int axis = x.rank() - 2;
  const int64_t n = length_of(x);
  int64_t n1 = std::min<int64_t>(std::sqrt(double(n)), Fourier::kMaxSize);
  while (n % n1 != 0) --n1;
  const int64_t n2 = n / n1;
  const auto matrix = [&](const Operand& z) { return z.split(axis, n1, n2); };
  const auto turned = [&](const Operand& z) { return z.moved(axis, axis + 1); };
  const Operand columns = matrix(temporary_like(recipe, x, n, dst.dtype())),
                rows = matrix(temporary_like(recipe, x, n, dst.dtype()));
  transform(recipe, turned(matrix(x)), turned(columns));
  multiply(recipe, columns,
           roots(recipe, {n1, n2}, n, dst.dtype(), [&](int64_t k) { return k / n2 * (k % n2); }),
           rows);
  const int64_t wanted = ceil_div(length_of(dst), n1);
  const Operand result =
      wanted * n1 == length_of(dst) ? dst : temporary_like(recipe, x, wanted * n1, dst.dtype());
  transform(recipe, rows, turned(result.split(axis, wanted, n1)));
  if (result.slot != dst.slot) recipe.copy(elements(result, 0, length_of(dst)), dst);
}

// Bluestein: with a chirp on both sides, any length is a circular convolution of a power of two.
void transform_by_convolution(Recipe& recipe, const Operand& x, const Operand& dst) {
  const DType dtype = dst.dtype();
  const int64_t n = length_of(x), size = std::bit_ceil(uint64_t(2 * n - 1)), count = length_of(dst);
  const auto square = [&](int64_t k) { return int64_t(__int128(k) * k % (2 * n)); };
  const Operand chirp = roots(recipe, {n}, 2 * n, dtype, square);
  const Operand opposite = roots(recipe, {n}, 2 * n, dtype, [&](int64_t k) { return -square(k); });
  const Operand filter = recipe.temporary({{size, 2}, dtype}),
                response = recipe.temporary({{size, 2}, dtype});
  recipe.fill(filter, 0);
  const auto scaled = [&](const Values& in) { return in[0] / size; };
  recipe.map({opposite}, scaled, elements(filter, 0, n));
  recipe.map({elements(opposite, 1, n - 1)}, scaled, elements(filter, size - 1, n - 1, -1));
  transform(recipe, filter, response);

  const Operand signal = temporary_like(recipe, x, size, dtype),
                spectrum = temporary_like(recipe, x, size, dtype);
  multiply(recipe, x, chirp, elements(signal, 0, n));
  recipe.fill(elements(signal, n, size - n), 0);
  transform(recipe, signal, spectrum);
  multiply(recipe, spectrum, response, signal);
  // Exchanging real and imaginary parts on both sides gives the inverse transform.
  const auto exchanged = [](const Operand& z) { return z.slice(z.rank() - 1, 1, 2, -1); };
  transform(recipe, exchanged(signal), exchanged(elements(spectrum, 0, count)));
  multiply(recipe, elements(spectrum, 0, count), elements(chirp, 0, count), dst);
}

// dst takes the first outputs.
void transform(Recipe& recipe, const Operand& x, const Operand& dst) {
  const int64_t n = length_of(x);
  const auto radices = radices_of(n);
  if (!radices) return transform_by_convolution(recipe, x, dst);
  // Off the host, a real signal packs into half as many complex numbers.
  const bool packs = !recipe.device().is_host && x.shape().back() == 1 && n % 2 == 0;
  const int64_t most = recipe.device().longest_fourier(dst.dtype()) << packs;
  if (n > most) return transform_in_two_steps(recipe, x, dst);
  recipe.add(Fourier{*radices},
             {x, roots(recipe, {n}, n, dst.dtype(), [](int64_t k) { return k; })}, dst);
}

void define_rfft(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const Dims shape = op.src[0].shape;
  const int axis = normalize_axis(attrs.integer("axis", -1), shape.size());
  const int64_t n = attrs.integer("n", shape[axis]);
  require(n >= 1, "the transform has ", n, " points, but needs at least one");
  const int norm = attrs.choice("norm", {"backward", "ortho", "forward"});
  const DType real = arithmetic_dtype(to_float(op.src[0].dtype));
  op.dst = {
      {shape.with(axis, n / 2 + 1), real == DType::Float64 ? DType::Complex128 : DType::Complex64}};
  op.flops = 5.0 * op.dst[0].size() * std::log2(n);
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    const int last = shape.size() - 1;
    const int64_t given = std::min(n, shape[axis]);
    Operand x = src[0].with_last(axis).slice(last, 0, given);
    if (given < n || norm != 0 || x.dtype() != real) {
      const Operand padded = recipe.temporary({x.shape().with(last, n), real});
      recipe.map(
          {x}, [&](const Values& in) { return in[0].cast(real) * std::pow(n, -0.5 * norm); },
          padded.slice(last, 0, given));
      recipe.fill(padded.slice(last, given, n - given), 0);
      x = padded;
    }
    Operands lines{x, dst[0].with_last(axis)};
    merge_axes(lines, 1);
    transform(recipe, lines[0].with_axis(lines[0].rank()), lines[1].reinterpreted(real));
  };
}

constexpr OperatorRow kOperators[] = {{"rfft", define_rfft}};

}  // namespace

std::span<const OperatorRow> fourier_operators() { return kOperators; }

}  // namespace tentacl
