#include "schedule/cpu/chain.h"

#include <algorithm>

namespace sureshot::cpu::chain {
namespace {

/// How far each address moves from one strip to another, if they differ in nothing else.
std::optional<std::vector<int64_t>> distances(const Parts& from, const Parts& to) {
  const auto is_like = [](const Part& a, const Part& b) {
    return a.function == b.function &&
           std::ranges::equal(a.addresses, b.addresses, {}, &Address::buffer, &Address::buffer);
  };
  if (!std::ranges::equal(from, to, is_like)) return std::nullopt;
  std::vector<int64_t> moves;
  for (size_t i = 0; i < from.size(); ++i) {
    for (size_t j = 0; j < from[i].addresses.size(); ++j)
      moves.push_back(to[i].addresses[j].offset - from[i].addresses[j].offset);
  }
  return moves;
}

/// The strips from the first on whose addresses move evenly. They share their code.
int64_t count_alike(std::span<const Parts> strips) {
  const auto stride = strips.size() > 1 ? distances(strips[0], strips[1]) : std::nullopt;
  int64_t count = 1;
  while (stride && count < std::ssize(strips) && distances(strips[count - 1], strips[count]) == stride)
    ++count;
  return count;
}

}  // namespace

loop::Function lower(std::span<const Parts> strips, int operands, int64_t scratch_bytes) {
  const te::Operand bytes = te::dense_operand(DType::U8, {0});
  loop::Writer writer({std::vector(operands - 1, bytes), bytes}, std::ssize(strips));
  const loop::Array scratch = writer.scratch(DType::U8, scratch_bytes);
  const te::Expr task = loop::Writer::task();

  for (int64_t begin = 0, end = 0; begin < std::ssize(strips); begin = end) {
    end = begin + count_alike(strips.subspan(begin));
    const Parts& first = strips[begin];
    const Parts& second = strips[std::min(begin + 1, end - 1)];
    writer.when(task >= begin && task < end, [&] {
      for (size_t i = 0; i < first.size(); ++i) {
        std::vector<te::Expr> args{first[i].function, first[i].tasks};
        for (size_t j = 0; j < first[i].addresses.size(); ++j) {
          const auto [buffer, offset] = first[i].addresses[j];
          const int64_t stride = second[i].addresses[j].offset - offset;
          args.push_back((buffer == Address::kScratch
                              ? scratch
                              : writer.input(buffer))[(task - begin) * stride + offset]);
        }
        if (first[i].tasks > 0) writer.call(loop::Intrinsic::Run, std::move(args));
      }
    });
  }
  return std::move(writer).finish();
}

}  // namespace sureshot::cpu::chain
