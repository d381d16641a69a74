#include "loop/split.h"

#include <algorithm>
#include <utility>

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

void split(Writer& writer, const Expr& extent, int64_t size, const Range& pieces, Rest rest,
           const PieceBody& body, std::span<const int64_t> cuts) {
  const auto run = [&](const Expr& from, const Expr& to, int64_t length) {
    if (length == 0 || writer.simplify(from >= to) == te::boolean(true)) return;
    writer.loop(max(pieces.begin, from), min(pieces.end, to),
                [&](const Expr& piece) { body({piece, piece * size, length, length}); });
  };
  const Expr whole = writer.simplify(floor_div(extent, size));
  Expr done = 0;
  for (const int64_t cut : cuts) run(std::exchange(done, cut), min(whole, cut), size);
  run(done, whole, size);

  const Expr left = writer.simplify(mod(extent, size));
  if (const auto length = left.as_integer()) return run(whole, whole + 1, *length);
  writer.when(left > 0 && pieces.begin <= whole && whole < pieces.end, [&] {
    if (rest == Rest::Masked) return body({whole, whole * size, size, writer.hoist(left)});
    writer.loop(0, left, [&](const Expr& i) { body({whole, whole * size + i, 1, 1}); });
  });
}

void split(Writer& writer, const Expr& extent, int64_t size, Rest rest, const PieceBody& body) {
  split(writer, extent, size, {0, floor_div(extent, size) + 1}, rest, body);
}

void vectorize(Writer& writer, const Piece& piece, int64_t lanes, const Writer::Body& body) {
  for (int64_t start = 0; start < piece.size; start += lanes) {
    writer.vector(std::min(lanes, piece.size - start), piece.count - start,
                  [&](const Expr& lane) { body(lane + start); });
  }
}

void vectorize(Writer& writer, int64_t size, int64_t lanes, const Writer::Body& body) {
  vectorize(writer, {0, 0, size, size}, lanes, body);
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
