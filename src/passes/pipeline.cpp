#include "passes/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/error.h"

namespace sureshot {
namespace {

bool is_written(const Storage& storage) {
  return storage.kind == Storage::Kind::Output || storage.kind == Storage::Kind::Arena;
}

std::string to_string(const Location& location) {
  return fmt::format("@{}+{}", location.storage, location.offset);
}

}  // namespace

void verify(const Pipeline& pipeline) {
  const auto check_inside = [&](const Location& location, const te::Operand& operand) {
    CHECK_GE(location.offset, 0);
    CHECK_LE(location.offset + operand.span() * size_of(operand.type),
             pipeline.storages.at(location.storage).bytes);
  };
  std::vector<int64_t> first_written;  // the step
  for (const Storage& storage : pipeline.storages)
    first_written.push_back(is_written(storage) ? INT64_MAX : -1);
  CHECK(std::ranges::is_sorted(pipeline.launches, {}, &Launch::step));
  for (const Launch& launch : pipeline.launches) {
    te::verify(launch.kernel);
    CHECK_EQ(launch.inputs.size(), launch.kernel.inputs.size());
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      check_inside(launch.inputs[i], launch.kernel.inputs[i]);
      CHECK(first_written[launch.inputs[i].storage] < launch.step)
          << to_string(launch.inputs[i]) << " is read before it is written";
    }
    check_inside(launch.output, launch.kernel.output);
    CHECK(is_written(pipeline.storages[launch.output.storage]));
    first_written[launch.output.storage] = std::min(first_written[launch.output.storage], launch.step);
  }
}

std::string to_string(const Pipeline& pipeline) {
  constexpr std::array kKinds{"input", "output", "constant", "arena"};
  std::string text;
  for (size_t i = 0; i < pipeline.storages.size(); ++i) {
    const auto& [kind, index, bytes] = pipeline.storages[i];
    const std::string which = kind == Storage::Kind::Arena ? "" : fmt::format(" {}", index);
    text += fmt::format("@{}: {}{}, {} bytes\n", i, kKinds.at(static_cast<size_t>(kind)), which, bytes);
  }
  for (const Launch& launch : pipeline.launches) {
    std::vector<std::string> inputs;
    for (const Location& input : launch.inputs) inputs.push_back(to_string(input));
    text += fmt::format("step {}: {} = launch({}) for {:?}\n{}", launch.step, to_string(launch.output),
                        fmt::join(inputs, ", "), fmt::format("{}", fmt::join(launch.sources, ", ")),
                        to_string(launch.kernel));
  }
  return text;
}

}  // namespace sureshot
