#include "loop/split.h"

#include <algorithm>

namespace sureshot::loop {
namespace {

void nest_from(Writer& writer, std::span<const Range> ranges, te::Indices& at,
               const std::function<void(const te::Indices&)>& body) {
  if (ranges.empty()) return body(at);
  writer.loop(ranges.front().begin, ranges.front().end, [&](const Expr& index) {
    at.push_back(index);
    nest_from(writer, ranges.subspan(1), at, body);
    at.pop_back();
  });
}

}  // namespace

void split(Writer& writer, int64_t extent, int64_t size, const Range& pieces, const PieceBody& body,
           std::span<const int64_t> cuts) {
  const auto run = [&](int64_t from, int64_t to, int64_t piece_size) {
    if (from >= to || piece_size == 0) return;
    writer.loop(max(pieces.begin, from), min(pieces.end, to),
                [&](const Expr& piece) { body(piece, piece_size); });
  };
  const int64_t whole = extent / size;
  int64_t done = 0;
  for (const int64_t cut : cuts) {
    run(done, std::min(cut, whole), size);
    done = cut;
  }
  run(done, whole, size);
  run(whole, whole + 1, extent % size);
}

void vectorize(Writer& writer, int64_t size, int64_t lanes, const Writer::Body& body) {
  for (int64_t start = 0; start < size; start += lanes) {
    writer.vector(std::min(lanes, size - start), [&](const Expr& lane) { body(lane + start); });
  }
}

void vector_loop(Writer& writer, const Expr& extent, int64_t lanes, const Writer::Body& body) {
  const Expr vectors = writer.hoist(floor_div(extent, lanes));
  const auto piece = [&](const Expr& number, int64_t size) {
    vectorize(writer, size, lanes, [&](const Expr& lane) { body(number * lanes + lane); });
  };
  writer.loop(0, vectors, [&](const Expr& number) { piece(number, lanes); });
  if (const auto rest = writer.simplify(mod(extent, lanes)).as_integer()) return piece(vectors, *rest);
  writer.loop(vectors * lanes, extent, body);
}

void nest(Writer& writer, std::span<const Range> ranges,
          const std::function<void(const te::Indices&)>& body) {
  te::Indices at;
  nest_from(writer, ranges, at, body);
}

}  // namespace sureshot::loop
