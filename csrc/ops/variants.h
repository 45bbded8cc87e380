// The choice among a kernel's variants. Tests can force each, and see which ones ran.
#pragma once

#include <atomic>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace tentacl {

// From now on, these variants are used wherever they are able to run.
void force_variants(const std::vector<std::string>& names);
bool is_forced(std::string_view name);
bool is_any_forced();

struct Candidate {
  std::string_view name;
  bool able;       // It would give the right result.
  bool preferred;  // It is expected to beat those after it.
};

// A forced candidate that is able, else the first that is able and preferred, else the last.
std::string_view choose_variant(std::initializer_list<Candidate> candidates);

// From now on, OpenCL kernels are compiled with `wrong` in place of `right`. Empty texts end that.
void plant_fault(const std::string& right, const std::string& wrong);
std::string with_planted_fault(std::string source);

// While this is set, the variant of each launch is noted.
extern std::atomic<bool> recording_launches;
void record_launch(std::string_view variant);
std::vector<std::string> take_launches();

}  // namespace tentacl
