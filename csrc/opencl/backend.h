#pragma once

#include <span>
#include <string>
#include <vector>

#include "opencl/tuning.h"
#include "ops/backend.h"

namespace tentacl::opencl {

// Opens the first of `libraries` that can be, and lists its devices. Later calls do nothing.
void start(const std::vector<std::string>& libraries, const std::string& cache_folder);
bool is_started();

// Best first; none before start().
std::span<Backend* const> backends();
// Why there are none.
std::string absence();
// Whether this process has a context on the device already, so that using it starts nothing.
bool is_running(const Backend& backend);
Tuning* tuning_of(const Backend& backend);

// Sharing with other OpenCL libraries. Their objects are passed as addresses.
// The device that uses this queue. Unless there is one, it is added, after the others.
Backend* adopt(uintptr_t device, uintptr_t context, uintptr_t queue);
uintptr_t device_handle(const Backend& backend);
uintptr_t queue_handle(const Backend& backend);
// Keeps a buffer out of the pool for good.
void never_reuse(const Backend& backend, void* memory);

// False in a child that was forked after start().
bool is_usable();

// Drains the queues, at exit.
void shut_down();

}  // namespace tentacl::opencl
