#include "support/room.h"

#include <sys/mman.h>

#include <new>

namespace sureshot {

bool has_room(size_t bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

void require_room() {
  if (!has_room(96 << 20)) throw std::bad_alloc();
}

}  // namespace sureshot
