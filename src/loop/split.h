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

/// A piece of an axis: its number, and its size, which is a constant so that the body can unroll it.
using PieceBody = std::function<void(const Expr& piece, int64_t size)>;

/// Cuts `extent` into pieces of `size` and a shorter last one, and runs those whose numbers are in `pieces`.
/// The loop is broken at each of the ascending `cuts`, so that a body can be simpler between them.
void split(Writer& writer, int64_t extent, int64_t size, const Range& pieces, const PieceBody& body,
           std::span<const int64_t> cuts = {});

/// Writes the body once for each vector of a piece of `size` elements. It gets the position in the piece.
void vectorize(Writer& writer, int64_t size, int64_t lanes, const Writer::Body& body);

/// A loop of vectors over a whole axis, whose extent may be known only when running.
void vector_loop(Writer& writer, const Expr& extent, int64_t lanes, const Writer::Body& body);

/// Loops inside each other, the first outermost.
void nest(Writer& writer, std::span<const Range> ranges, const std::function<void(const te::Indices&)>& body);

}  // namespace sureshot::loop
