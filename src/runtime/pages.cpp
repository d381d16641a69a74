#include "runtime/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>

#include "support/error.h"

namespace sureshot::runtime {

Pages::Pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool huge = bytes >= kHugePage;
  const size_t mapped = std::max<size_t>(bytes, 1) + (huge ? kHugePage : 0);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {start, [mapped](void* mapping) { munmap(mapping, mapped); }};

  if (huge) {
    size_t room = mapped;
    std::align(kHugePage, bytes, start, room);
    madvise(start, bytes, MADV_HUGEPAGE);  // a hint; the tail keeps small pages
  }
  data_ = static_cast<std::byte*>(start);
}

Pages Pages::executable(std::span<const std::byte> code) {
  Pages pages(code.size());
  std::ranges::copy(code, pages.data_);
  char* start = reinterpret_cast<char*>(pages.data_);
  __builtin___clear_cache(start, start + code.size());  // Arm's instruction cache does not see stores
  if (mprotect(start, code.size(), PROT_READ | PROT_EXEC) != 0) {
    refuse("the system does not let this process execute the model's code: {}", std::strerror(errno));
  }
  return pages;
}

}  // namespace sureshot::runtime
