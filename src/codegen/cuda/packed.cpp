#include "codegen/cuda/packed.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/source.h"
#include "codegen/cuda/text.h"
#include "loop/uses.h"
#include "support/arithmetic.h"

namespace sureshot::codegen::cuda {
namespace {

int64_t blocks_for(const loop::Function& part, int64_t threads) {
  return ceil_div(part.tasks.value() * part.threads, threads);
}

/// The call of a function for `count` parts, whose blocks begin at `start` and whose parameters end with the
/// numbers from `first` on.
void write_call(Text& text, const std::string& name, const loop::Function& function, int64_t threads,
                size_t first, size_t count, int64_t start) {
  const int64_t each = blocks_for(function, threads);
  const std::string offset = start == 0 ? "blockIdx.x" : fmt::format("(blockIdx.x - {})", start);
  if (count > 1) text.line(fmt::format("const int part = {} / {};", offset, each));
  text.line(fmt::format("const int block = {} % {};", offset, each));

  std::string arguments;
  for (const Parameter& parameter : parameters_of(function)) {
    std::vector<std::string> names;
    for (size_t part = first; part < first + count; ++part)
      names.push_back(fmt::format("{}_{}", parameter.name, part));
    arguments += count > 1 ? fmt::format(", nth(part, {})", fmt::join(names, ", ")) : ", " + names.front();
  }
  if (function.threads == threads)
    return text.line(fmt::format("{}_block(block, threadIdx.x{});", name, arguments));
  text.line(fmt::format("const int worker = block * {} + threadIdx.x;", threads));
  text.line(fmt::format("if (worker < {0}) {1}_block(worker / {2}, worker % {2}{3});",
                        function.tasks.value() * function.threads, name, function.threads, arguments));
}

}  // namespace

bool fits_any_block(const loop::Function& function) {
  constexpr int64_t kWarp = 32;
  return function.threads % kWarp == 0 && function.scratch_bytes == 0 && !loop::has_barriers(function);
}

int64_t Pack::blocks() const {
  int64_t sum = 0;
  for (const loop::Function* part : parts) sum += blocks_for(*part, threads);
  return sum;
}

int64_t Pack::shared_bytes() const {
  return std::ranges::max(parts, {}, &loop::Function::scratch_bytes)->scratch_bytes;
}

std::string source_of(const Pack& pack, const std::string& name) {
  std::vector<Parameter> parameters;
  for (size_t part = 0; part < pack.parts.size(); ++part) {
    for (const auto& [type, given] : parameters_of(*pack.parts[part]))
      parameters.push_back({type, fmt::format("{}_{}", given, part)});
  }

  std::string functions;
  Text text;
  const std::string body = text.nested([&] {
    int64_t start = 0;
    for (size_t first = 0, count = 0; first < pack.parts.size(); first += count) {
      const loop::Function& function = *pack.parts[first];
      count = std::ranges::count(pack.parts, &function);
      const std::string part_name = fmt::format("{}_part_{}", name, first);
      const int64_t end = start + blocks_for(function, pack.threads) * static_cast<int64_t>(count);
      functions += block_source_of(function, part_name);
      text.block(fmt::format("if (blockIdx.x < {})", end), text.nested([&] {
        write_call(text, part_name, function, pack.threads, first, count, start);
        text.line("return;");
      }));
      start = end;
    }
  });
  return functions + kernel_source_of(name, pack.threads, parameters, body);
}

}  // namespace sureshot::codegen::cuda
