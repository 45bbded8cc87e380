#include "opencl/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "core/error.h"

namespace tentacl::opencl {
namespace {

enum class State { Usable, Forked, Closed };

Api table;
std::atomic<State> state{State::Usable};

// Returns the name of a function that the library lacks, or null.
const char* bind(void* library) {
#define TENTACL_CL_BIND(name, ...)                                                 \
  table.name = reinterpret_cast<decltype(table.name)>(dlsym(library, "cl" #name)); \
  if (!table.name) return "cl" #name;
  TENTACL_CL_FUNCTIONS(TENTACL_CL_BIND)
#undef TENTACL_CL_BIND
  return nullptr;
}

}  // namespace

std::string load_api(const std::vector<std::string>& libraries) {
  std::vector<std::string> problems;
  for (const std::string& path : libraries) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) {
      problems.push_back(dlerror());
    } else if (const char* missing = bind(library)) {
      problems.push_back(text(path, " lacks ", missing));
    } else {
      pthread_atfork(nullptr, nullptr, [] { state = State::Forked; });
      return "";
    }
  }
  return text("no OpenCL loader could be opened (", join(problems, "; "), ")");
}

bool api_is_usable() { return state == State::Usable; }

const Api& api() {
  if (state == State::Forked) {
    fail(ErrorKind::Device,
         "OpenCL cannot be used in a process that was forked after its parent started OpenCL; "
         "use multiprocessing's \"spawn\" start method");
  }
  if (state == State::Closed)
    fail(ErrorKind::Device, "OpenCL is closed, as the process is exiting");
  return table;
}

void close_api() { state = State::Closed; }

const Api* Release::releasing_api() { return api_is_usable() ? &table : nullptr; }

bool is_out_of_memory(int32_t status) {
  return status == cl::MEM_OBJECT_ALLOCATION_FAILURE || status == cl::OUT_OF_HOST_MEMORY;
}

void check(int32_t status, const char* call) {
  if (status == cl::SUCCESS) return;
  if (is_out_of_memory(status)) fail(ErrorKind::Memory, "OpenCL ran out of memory in ", call);
  fail(ErrorKind::Device, call, " failed with OpenCL error ", status);
}

}  // namespace tentacl::opencl
