#include "pipeline/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "support/error.h"

namespace sureshot {
namespace {

bool is_written(const Storage& storage) {
  return storage.kind != Storage::Kind::Input && storage.kind != Storage::Kind::Constant;
}

std::string to_string(const Location& location) {
  return fmt::format("@{}+{}", location.storage, location.offset);
}

}  // namespace

std::vector<int> first_owners(const Pipeline& pipeline) {
  std::vector<int> owners(pipeline.storages.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (const Launch& launch : pipeline.launches) {
    if (launch.overwrites) owners[launch.output.storage] = owners[launch.inputs[*launch.overwrites].storage];
  }
  return owners;
}

void verify(const Pipeline& pipeline) {
  const auto check_inside = [&](const Location& location, const te::Operand& operand) {
    CHECK_GE(location.offset, 0);
    if (pipeline.storages.at(location.storage).bytes.is_open() || operand.exact_span().is_open()) return;
    CHECK_LE(location.offset + operand.exact_span().typical() * size_of(operand.type),
             pipeline.storages.at(location.storage).bytes.most());
  };
  std::vector<int64_t> first_written(pipeline.storages.size(), INT64_MAX);  // the step
  std::vector<std::optional<Strip>> last_written(pipeline.storages.size());
  const auto is_ready = [&](int storage, const Launch& reader) {
    if (!is_written(pipeline.storages[storage]) || pipeline.storages[storage].is_carried() ||
        (reader.strip && last_written[storage] == reader.strip))
      return true;
    return pipeline.storages[storage].kind != Storage::Kind::Scratch && first_written[storage] < reader.step;
  };
  CHECK(std::ranges::is_sorted(pipeline.launches, {}, &Launch::step));
  CHECK(std::ranges::is_sorted(pipeline.launches, {}, &Launch::segment));
  for (const Launch& launch : pipeline.launches) {
    te::verify(launch.kernel);
    CHECK_EQ(launch.inputs.size(), launch.kernel.inputs.size());
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      check_inside(launch.inputs[i], launch.kernel.inputs[i]);
      CHECK(is_ready(launch.inputs[i].storage, launch))
          << to_string(launch.inputs[i]) << " is read before it is written";
    }
    check_inside(launch.output, launch.kernel.output);
    CHECK(is_written(pipeline.storages[launch.output.storage]));
    first_written[launch.output.storage] = std::min(first_written[launch.output.storage], launch.step);
    last_written[launch.output.storage] = launch.strip;
  }
}

std::string to_string(const Pipeline& pipeline) {
  constexpr std::array kKinds{"input", "state", "output", "constant", "symbol", "arena", "scratch"};
  std::string text;
  for (size_t i = 0; i < pipeline.storages.size(); ++i) {
    const auto& [kind, index, bytes, is_variable] = pipeline.storages[i];
    const std::string which = kind >= Storage::Kind::Arena ? "" : fmt::format(" {}", index);
    text += fmt::format("@{}: {}{}, {} bytes{}\n", i, kKinds.at(static_cast<size_t>(kind)), which,
                        to_string(bytes), is_variable ? ", variable" : "");
  }
  int segment = 0;
  for (const Launch& launch : pipeline.launches) {
    std::vector<std::string> inputs;
    for (const Location& input : launch.inputs) inputs.push_back(to_string(input));
    if (launch.overwrites) inputs[*launch.overwrites] += " overwritten";
    const std::string strip = launch.strip ? fmt::format(", strip {}", launch.strip->number) : "";
    if (launch.segment != std::exchange(segment, launch.segment))
      text += fmt::format("segment {}:\n", segment);
    const std::string shift = launch.shift == 0 ? "" : "+" + to_string(launch.shift);
    text += fmt::format("step {}{}: {} = launch({}) for {:?}\n{}", launch.step, strip,
                        to_string(launch.output) + shift, fmt::join(inputs, ", "),
                        fmt::format("{}", fmt::join(launch.sources, ", ")), to_string(launch.kernel));
  }
  return text;
}

}  // namespace sureshot
