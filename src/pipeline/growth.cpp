#include "pipeline/growth.h"

#include <algorithm>

namespace sureshot {

std::vector<Room> rooms_of(const Storage& storage, std::span<const Launch* const> writers) {
  std::vector<Room> rooms;
  for (const Launch* launch : writers) {
    const te::Operand& result = launch->kernel.output;
    Room room{launch->segment, storage.bytes};
    if (storage.is_variable && launch->shift == 0)
      room.bytes = result.exact_span() * size_of(result.type) + launch->output.offset;
    if (std::ranges::count(rooms, room) == 0) rooms.push_back(std::move(room));
  }
  return rooms;
}

}  // namespace sureshot
