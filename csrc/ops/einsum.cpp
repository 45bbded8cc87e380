// Operands are contracted in pairs, smallest result first, each pair as one batched matrix product.
#include <map>

#include "ops/product.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

// One character per axis. The axes of an ellipsis get codes below those of letters, last axis
// lowest.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels those(const Labels& labels, const Predicate& wanted) {
  Labels result;
  for (const char label : labels) {
    if (wanted(label) && !has(result, label)) result += label;
  }
  return result;
}

Labels ellipsis(int rank) {
  Labels labels;
  while (rank > 0) labels += char(rank--);
  return labels;
}

// `spare` is how many axes an ellipsis stands for, given the number of letters.
Labels parse_term(std::string term, const std::function<int(int)>& spare) {
  const size_t dots = term.find("...");
  if (dots != term.npos) term.erase(dots, 3);
  for (const char c : term) {
    require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
            "subscripts may hold only letters, \"...\", commas and \"->\"");
  }
  return dots == term.npos ? term : term.insert(dots, ellipsis(spare(term.size())));
}

struct Equation {
  Equation(std::string text, const std::vector<TensorInfo>& src) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::istringstream terms(text.substr(0, arrow) + ",");
    Labels all;
    int spread = 0;
    for (std::string term; std::getline(terms, term, ',');) {
      require(inputs.size() < src.size(), "the subscripts name more than the ", src.size(),
              " operands");
      const Dims& shape = src[inputs.size()].shape;
      inputs.push_back(parse_term(term, [&](int letters) {
        spread = std::max(spread, shape.size() - letters);
        return shape.size() - letters;
      }));
      require(int(inputs.back().size()) == shape.size(), "\"", term,
              "\" does not fit an operand of shape ", shape);
      note_sizes(inputs.back(), shape);
      all += inputs.back();
    }
    require(inputs.size() == src.size(), "the subscripts name fewer than the ", src.size(),
            " operands");
    if (arrow == text.npos) {
      output = those(all, [&](char label) {
        return label >= 'A' && std::count(all.begin(), all.end(), label) == 1;
      });
      std::sort(output.begin(), output.end());
      output = ellipsis(spread) + output;
    } else {
      output = parse_term(text.substr(arrow + 2), [&](int) { return spread; });
    }
    require(those(output, [&](char label) { return has(all, label); }) == output,
            "the output's subscripts must each occur in an input, and not repeat");
    require(spread == 0 || has(output, 1),
            "the output needs \"...\" for the axes that the inputs' stands for");
  }

  void note_sizes(const Labels& labels, const Dims& shape) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      require((size == 1 || shape[axis] == 1 || size == shape[axis]) &&
                  shape[labels.find(labels[axis])] == shape[axis],
              "axis ", axis, " of ", shape, " does not match the others with its subscript");
      if (shape[axis] != 1) size = shape[axis];
    }
  }

  Dims shape_of(const Labels& labels) const {
    Dims shape;
    for (const char label : labels) shape.push_back(sizes.at(label));
    return shape;
  }
  double size_of(const Labels& labels) const {
    double size = 1;
    for (const char label : labels) size *= sizes.at(label);
    return size;
  }

  std::vector<Labels> inputs;
  Labels output;
  std::map<char, int64_t> sizes;
};

struct Factor {
  Operand operand;
  Labels labels;

  // With these axes: one element where it lacks the label, and the diagonal where it repeats it.
  Operand view(const Labels& wanted) const {
    TensorInfo info(Dims::filled(wanted.size(), 1), Dims::filled(wanted.size(), 0),
                    operand.dtype());
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if (!has(wanted, labels[axis])) continue;
      info.shape[wanted.find(labels[axis])] = operand.shape()[axis];
      info.strides[wanted.find(labels[axis])] += operand.strides()[axis];
    }
    return operand.view(info);
  }
};

class Contraction {
 public:
  Contraction(Recipe& recipe, const Equation& equation, DType dtype, const Operand& dst)
      : recipe_(recipe), equation_(equation), dtype_(dtype), dst_{dst, equation.output} {}

  void run(const Operands& src) {
    for (size_t i = 0; i < src.size(); ++i) {
      const Factor given{recipe_.on(dst_.operand.device, src[i]), equation_.inputs[i]};
      const Labels labels = those(
          given.labels, [&](char label) { return src[i].shape()[given.labels.find(label)] > 1; });
      factors_.push_back({given.view(labels), labels});
    }
    for (size_t i = 0; i < factors_.size(); ++i) sum_own_axes(i);
    while (factors_.size() > 1) contract_best_pair();
    const Factor& result = factors_[0];
    if (result.operand.slot != dst_.operand.slot)
      recipe_.copy(result.view(equation_.output), dst_.operand);
  }

 private:
  // The labels of factors i and j that the output or another factor has too.
  Labels kept(size_t i, size_t j) const {
    Labels others = equation_.output;
    for (size_t n = 0; n < factors_.size(); ++n)
      others += n == i || n == j ? "" : factors_[n].labels;
    return those(factors_[i].labels + factors_[j].labels,
                 [&](char label) { return has(others, label); });
  }

  Factor result_for(const Labels& labels, bool is_last) {
    return is_last ? dst_ : Factor{recipe_.temporary({equation_.shape_of(labels), dtype_}), labels};
  }

  void sum_own_axes(size_t i) {
    const Factor x = factors_[i];
    if (kept(i, i) == x.labels) return;
    factors_[i] = result_for(kept(i, i), factors_.size() == 1);
    reduce(
        recipe_, Reduce::Sum, {x.operand}, [&](const Values& in) { return in[0].cast(dtype_); }, {},
        factors_[i].view(x.labels));
  }

  void contract_best_pair() {
    size_t first = 0, second = 1;
    for (size_t i = 0; i < factors_.size(); ++i) {
      for (size_t j = i + 1; j < factors_.size(); ++j) {
        if (equation_.size_of(kept(i, j)) < equation_.size_of(kept(first, second)))
          first = i, second = j;
      }
    }
    const Labels labels = kept(first, second);
    const Factor a = factors_[first], b = factors_[second];
    factors_.erase(factors_.begin() + second);
    factors_[first] = contract(a, b, labels, factors_.size() == 1);
  }

  Factor contract(const Factor& a, const Factor& b, const Labels& labels, bool is_last) {
    const Labels batch =
        those(labels, [&](char label) { return has(a.labels, label) && has(b.labels, label); });
    const Labels rows = those(a.labels, [&](char label) { return !has(b.labels, label); });
    const Labels columns = those(b.labels, [&](char label) { return !has(a.labels, label); });
    const Labels depth = those(a.labels, [&](char label) { return !has(labels, label); });
    const Factor result = result_for(batch + rows + columns, is_last);
    if (depth.empty()) {
      recipe_.map(
          {a.view(result.labels), b.view(result.labels)},
          [&](const Values& in) { return in[0].cast(dtype_) * in[1].cast(dtype_); },
          result.operand);
      return result;
    }
    const auto shape = [&](const Labels& down, const Labels& across) {
      return equation_.shape_of(batch) +
             Dims{equation_.shape_of(down).product(), equation_.shape_of(across).product()};
    };
    const Operands matrices{
        recipe_.reshape(a.view(batch + rows + depth), shape(rows, depth)),
        recipe_.reshape(b.view(batch + depth + columns), shape(depth, columns))};
    recipe_.write_reshaped(
        result.view(batch + rows + columns), shape(rows, columns),
        [&](const Operand& dst) { add_gemm(recipe_, Product::plain(matrices, dst, dtype_)); });
    return result;
  }

  Recipe& recipe_;
  const Equation& equation_;
  const DType dtype_;
  const Factor dst_;
  std::vector<Factor> factors_;
};

void define_einsum(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 64);
  const auto subscripts = attrs.take("subscripts");
  if (!subscripts || !subscripts->get<std::string>())
    fail(ErrorKind::Type, "the subscripts must be a string");
  const Equation equation(*subscripts->get<std::string>(), op.src);
  const DType dtype = promote(op.src);
  op.pass_scalars_as(dtype);
  op.dst = {{equation.shape_of(equation.output), dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const bool empty =
        std::any_of(src.begin(), src.end(), [](const Operand& x) { return x.info.size() == 0; });
    if (empty) return recipe.fill(dst[0], 0);
    Contraction(recipe, equation, accumulator_dtype(dtype), dst[0]).run(src);
  };
}

constexpr OperatorRow kOperators[] = {{"einsum", define_einsum}};

}  // namespace

std::span<const OperatorRow> einsum_operators() { return kOperators; }

}  // namespace tentacl
