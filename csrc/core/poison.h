// Memory that we hand out in parts is one allocation to AddressSanitizer. These tell it which parts
// are in use, and do nothing in other builds.
#pragma once

#include <cstddef>

#ifdef TENTACL_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace tentacl {

#ifdef TENTACL_ADDRESS_SANITIZER
inline constexpr bool kPoisons = true;
inline void poison(const void* memory, size_t bytes) { ASAN_POISON_MEMORY_REGION(memory, bytes); }
inline void unpoison(const void* memory, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
}
#else
inline constexpr bool kPoisons = false;
inline void poison(const void*, size_t) {}
inline void unpoison(const void*, size_t) {}
#endif

}  // namespace tentacl
