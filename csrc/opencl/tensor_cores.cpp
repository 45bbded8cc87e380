#include "opencl/tensor_cores.h"

#include <array>
#include <bit>

#include "cl_sources.h"
#include "opencl/scheduler.h"

namespace tentacl::opencl {
namespace {

constexpr int kWarp = 32, kWords = 4 * kWarp, kKinds = 4;

// Each word is 2, 4 or 8 as a float32 and in its upper bfloat16, and 2 + 0, 1 or 2 quarters in its
// upper float16. All their products and sums are exact.
uint32_t word(int row, int column) {
  return std::bit_cast<uint32_t>(float(2 << (row * 5 + column * column + row / 3 * column) % 3));
}

float expected(int kind, int row, int column) {
  float sum = 0;
  for (int k = 0; k < 8; ++k) {
    const uint32_t a = word(row, k), b = word(column, k);
    const auto half = [](uint32_t bits) { return 2 + (bits >> 16 & 0x3ff) / 512.0f; };
    const int bytes = (a >> 24) * int8_t(b >> 24) + (a >> 16 & 0xff) * int8_t(b >> 16);
    sum += kind < 2    ? std::bit_cast<float>(a) * std::bit_cast<float>(b)
           : kind == 2 ? half(a) * half(b)
                       : bytes;
  }
  return sum;
}

// Leaves the start of the buffer zero.
bool passes_trial(Scheduler& scheduler, _cl_mem* buffer, int64_t local_bytes) {
  const auto trial =
      scheduler.compile(text("#define LOCAL_BYTES ", local_bytes, "\n", cl_source::common,
                             cl_source::ptx, cl_source::ptx_trial));
  const auto transfer = [&](auto command, auto& words) {
    check(command(scheduler.queue(), buffer, true, 0, sizeof words, words.data(), 0, nullptr,
                  nullptr),
          "a transfer");
  };
  std::array<uint32_t, TensorCores::kMaxGroups> words{}, zeros{};
  for (int i = 0; i < kWords; ++i) words[i] = word(i / 8, i % 8);
  transfer(api().EnqueueWriteBuffer, words);
  {
    Scheduler::Launch launch(scheduler, *trial);
    launch.value(&buffer, sizeof buffer);
    launch.enqueue(1, kWarp);
  }
  transfer(api().EnqueueReadBuffer, words);
  transfer(api().EnqueueWriteBuffer, zeros);
  for (int i = 0; i < kKinds * kWords; ++i) {
    const int lane = i / 4 % kWarp, row = lane / 4 + i % 4 / 2 * 8, column = lane % 4 * 2 + i % 2;
    if (std::bit_cast<float>(words[kWords + i]) != expected(i / kWords, row, column)) return false;
  }
  return true;
}

}  // namespace

TensorCores try_tensor_cores(Scheduler& scheduler) {
  Owned<_cl_mem> meeting(
      scheduler.create_buffer(4 * TensorCores::kMaxGroups + TensorCores::kPartialBytes, false));
  if (!meeting) return {};
  for (const int64_t local_bytes : {96 << 10, 48 << 10}) {
    try {
      if (!passes_trial(scheduler, meeting.get(), local_bytes)) break;
      return {local_bytes, std::move(meeting)};
    } catch (const Error&) {
      continue;  // The driver refuses that much local memory, or the instructions.
    }
  }
  return {};
}

}  // namespace tentacl::opencl
