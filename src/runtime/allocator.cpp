#include "runtime/allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "runtime/pages.h"
#include "support/arithmetic.h"
#include "support/available_memory.h"
#include "support/failure.h"
#include "support/formula_table.h"
#include "support/limits.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

constexpr int64_t kCacheLine = 64;
/// From here on, asking the system what it has left costs little beside touching the pages.
constexpr int64_t kLargeBytes = 16 << 20;

/// For the whole pages among some bytes. It is only a hint.
void advise(std::byte* data, int64_t bytes, int advice) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = data;
  auto room = static_cast<size_t>(bytes);
  if (std::align(page, page, start, room) != nullptr) madvise(start, room / page * page, advice);
}

std::shared_ptr<std::byte> from_pages(int64_t bytes) {
  const auto pages = std::make_shared<Pages>(bytes);
  return {pages, pages->data()};
}

std::shared_ptr<std::byte> from_heap(int64_t bytes) {
  constexpr int64_t kWorthHugePages = 4 << 20;
  auto* data = static_cast<std::byte*>(std::aligned_alloc(kCacheLine, round_up(bytes + 1, kCacheLine)));
  if (data == nullptr) throw std::bad_alloc();
  if (bytes >= kWorthHugePages) advise(data, bytes, MADV_HUGEPAGE);
  return {data, [](std::byte* own) { std::free(own); }};
}

/// The pages of a large request are taken at once, so that the next one sees them gone.
template <auto kSource>
std::shared_ptr<std::byte> allocate_honestly(int64_t bytes, std::string_view purpose) {
  require_available(purpose, bytes);
  try {
    std::shared_ptr<std::byte> data = kSource(bytes);
    if (bytes >= kLargeBytes) advise(data.get(), bytes, MADV_POPULATE_WRITE);
    return data;
  } catch (const std::bad_alloc&) {
    refuse_memory(purpose, bytes, "the system does not grant that");
  }
}

void copy_on_host(std::byte* to, const std::byte* from, int64_t bytes) { std::memcpy(to, from, bytes); }

}  // namespace

const Allocator& page_allocator() {
  static const auto* const allocator = new Allocator{allocate_honestly<from_pages>, copy_on_host};
  return *allocator;  // never freed, as models may outlive it
}

const Allocator& heap_allocator() {
  static const auto* const allocator = new Allocator{allocate_honestly<from_heap>, copy_on_host};
  return *allocator;
}

void refuse_memory(std::string_view purpose, int64_t bytes, std::string_view obstacle) {
  const std::string amount = bytes == FormulaTable::kOverflow
                                 ? "more than 2^63 bytes"
                                 : fmt::format("{} bytes ({})", bytes, describe_bytes(bytes));
  throw Failure(Failure::Kind::OutOfMemory,
                fmt::format("out of memory: at these sizes {} needs {}, and {}", purpose, amount, obstacle));
}

void require_available(std::string_view purpose, int64_t bytes) {
  if (const int64_t left = bytes < kLargeBytes ? bytes : available_memory(); left < bytes)
    refuse_memory(purpose, bytes, fmt::format("{} are available", describe_bytes(left)));
}

void require_possible(std::string_view purpose, int64_t bytes) {
  if (bytes > limits::kBytes) refuse_memory(purpose, bytes, "the most is 1 TiB");
}

}  // namespace sureshot::runtime
