// Preloaded, it lets no file in TENTACL_CACHE_DIR grow past a few bytes, as on a full disk.
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" ssize_t write(int descriptor, const void* data, size_t size) {
  constexpr size_t kRoom = 100;
  static const auto real = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  const char* folder = std::getenv("TENTACL_CACHE_DIR");
  char link[32], path[PATH_MAX] = {};
  std::snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (!folder || readlink(link, path, sizeof path - 1) < 0 || !std::strstr(path, folder))
    return real(descriptor, data, size);
  if (lseek(descriptor, 0, SEEK_CUR) > 0) return errno = ENOSPC, -1;
  return real(descriptor, data, size < kRoom ? size : kRoom);
}
