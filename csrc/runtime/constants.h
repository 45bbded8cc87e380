// Work that depends only on constants is done once, and its results are shared between plans.
#pragma once

#include <map>
#include <memory>

#include "ops/recipe.h"

namespace tentacl {

// The constants of one model, by identity. Each lives for as long as a plan uses it. Plans that
// share a store are built one at a time.
class ConstantStore {
 public:
  // Memory that holds the same values for as long as any plan that reads it lives.
  std::shared_ptr<Constant> borrow(void* memory);
  std::shared_ptr<Constant> scalar(uint64_t bits);

  // Runs and removes each step of the recipe that reads only constants, such as a cast, a change of
  // layout or an upload of weights, unless the store has its result already. Then lets the other
  // steps' kernels pack their constant sources.
  void fold(Recipe& recipe);

 private:
  std::shared_ptr<Constant> find(const Fingerprint& identity) const;
  std::shared_ptr<Constant> keep(std::shared_ptr<Constant> constant);

  std::map<Fingerprint, std::weak_ptr<Constant>> entries_;
};

}  // namespace tentacl
