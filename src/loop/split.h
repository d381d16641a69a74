#pragma once

#include <optional>
#include <span>

#include "loop/writer.h"

/// Ways to walk an axis. None needs the axis to be a multiple of anything: the rest gets code of its own.
namespace sureshot::loop {

/// The values from `begin` up to `end`.
struct Range {
  Expr begin;
  Expr end;
};

/// A piece of an axis. Its size is a constant, so that a body can unroll it.
struct Piece {
  Expr number;
  Expr start;
  int64_t size = 0;
  Expr count;  ///< how many of its values exist: all, unless it is masked
};
using PieceBody = std::function<void(const Piece&)>;

/// What becomes of a last piece whose length is known only when running.
enum class Rest : uint8_t {
  Masked,  ///< it keeps the size of the others
  Singly,  ///< a loop takes it as pieces of one value, which share its number
};

/// Cuts `extent` into pieces of `size` and a shorter last one, and runs those whose numbers are in `pieces`.
/// The loop is broken at each of the ascending `cuts`, so that a body can be simpler between them.
void split(Writer& writer, const Expr& extent, int64_t size, const Range& pieces, Rest rest,
           const PieceBody& body, std::span<const int64_t> cuts = {});
/// Likewise, for all the pieces.
void split(Writer& writer, const Expr& extent, int64_t size, Rest rest, const PieceBody& body);

/// Writes the body once for each vector of a piece. It gets the position in the piece.
void vectorize(Writer& writer, const Piece& piece, int64_t lanes, const Writer::Body& body);
void vectorize(Writer& writer, int64_t size, int64_t lanes, const Writer::Body& body);

/// A loop of vectors over a whole axis, whose extent may be known only when running.
void vector_loop(Writer& writer, const Expr& extent, int64_t lanes, const Writer::Body& body);

/// Loops inside each other, the first outermost.
void nest(Writer& writer, std::span<const Range> ranges, const std::function<void(const te::Indices&)>& body);

}  // namespace sureshot::loop
