// A procedure for each line. It selects a few elements with a heap, and sorts many by their digits. Both work
// on entries: an element's key and its position, as one unsigned number of one word or two.

#include <bit>
#include <climits>

#include "ops/axes.h"
#include "ops/sorting.h"
#include "te/simplify.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using Entry = std::vector<Expr>;  // its words, the most significant first

constexpr int kHalfWord = 32;

Expr word(uint64_t bits) { return Expr(te::Scalar::of_integer(DType::U64, static_cast<int64_t>(bits))); }

/// An unsigned number of as many bits as an element has, which rises in the wanted order.
Expr key_of(const Expr& x, Order order) {
  const int64_t size = size_of(x.type());
  const DType as_unsigned = size == 1   ? DType::U8
                            : size == 2 ? DType::U16
                            : size == 4 ? DType::U32
                                        : DType::U64;
  const uint64_t sign = uint64_t{1} << (CHAR_BIT * size - 1);
  const Expr ones = word(sign - 1 + sign);
  Expr key = te::cast(DType::U64, te::reinterpret(as_unsigned, x));
  if (is_float(x.type())) {
    key = select(equal(x, te::constant(x.type(), 0)), word(sign),
                 key ^ select(key < word(sign), word(sign), ones));
    key = select(equal(x, x), key, ones);
  } else if (x.type() != as_unsigned) {
    key = key ^ word(sign);
  }
  return order == Order::Ascending ? key : key ^ ones;
}

Expr is_less(const Entry& a, const Entry& b) {
  return a.size() == 1 ? a[0] < b[0] : a[0] < b[0] || (equal(a[0], b[0]) && a[1] < b[1]);
}

Expr position_in(const Expr& last_word, bool is_packed) {
  return te::cast(DType::I64, is_packed ? last_word & word(UINT32_MAX) : last_word);
}

/// Leaves the first `count` entries of a line in its first slots.
class Sorter {
 public:
  Sorter(te::Procedure& p, const Tensor& x, int axis, Order order, te::Indices line, bool is_packed)
      : p_(p), x_(x), axis_(axis), order_(order), line_(std::move(line)), is_packed_(is_packed) {}

  /// The heap holds the best so far, with the worst of them on top. Few later elements beat that one.
  void select_with_heap(const Dim& count) {
    p_.repeat(count, [&](const Expr& i) { put(i, entry_of(i)); });
    const Dim parents = floor_div(count, 2);
    p_.repeat(parents, [&](const Expr& i) {
      const Expr parent = Expr(parents - 1) - i;
      sift_down(parent, kept(slot(parent)), count, count);
    });

    const auto top = [&] { return element(position_in(slot(0).back(), is_packed_)); };
    const Expr worst = p_.local(top());
    p_.repeat(x_.dim(axis_) - count, [&](const Expr& later) {
      p_.seldom(goes_before(element(later + count), worst, order_), [&] {
        sift_down(0, kept(entry_of(later + count)), count, count);
        p_.set(worst, top());
      });
    });

    p_.repeat(count - 1, [&](const Expr& done) {
      const Expr last = Expr(count - 1) - done;
      const Entry moved = kept(slot(last));
      put(last, slot(0));
      sift_down(0, moved, last, count);
    });
  }

  /// A stable pass for each byte of the keys, from the least significant, unless all have the same there. The
  /// entries go to and fro between the halves of the slots.
  void sort_by_digits(const Dim& count) {
    constexpr int64_t kDigits = 1 << CHAR_BIT;
    const Dim length = x_.dim(axis_);
    const te::Procedure::Array starts = p_.locals(DType::I64, kDigits);
    const Expr from = p_.local(0);
    p_.spread(length, [&](const Expr& i) { put(i, entry_of(i)); });
    p_.repeat(size_of(x_.type()), [&](const Expr& pass) {
      const Expr shift = p_.local(te::cast(DType::U64, pass * CHAR_BIT + (is_packed_ ? kHalfWord : 0)));
      const auto digit_of = [&](const Entry& entry) {
        return te::cast(DType::I64, te::apply(te::Op::ShiftRight, {entry[0], shift}) & word(kDigits - 1));
      };
      p_.spread(kDigits, [&](const Expr& digit) { p_.set(starts(digit), 0); });
      p_.repeat(length, [&](const Expr& i) {
        const Expr tally = starts(digit_of(slot(from + i)));
        p_.set(tally, tally + 1);
      });
      p_.when(starts(digit_of(slot(from))) < length, [&] {
        const Expr next = p_.local(Expr(length) - from);
        p_.repeat(kDigits, [&](const Expr& digit) {
          const Expr tally = p_.local(starts(digit));
          p_.set(starts(digit), next);
          p_.set(next, next + tally);
        });
        p_.repeat(length, [&](const Expr& i) {
          const Entry entry = kept(slot(from + i));
          const Expr to = p_.local(starts(digit_of(entry)));
          p_.set(starts(digit_of(entry)), to + 1);
          put(to, entry);
        });
        p_.set(from, Expr(length) - from);
      });
    });
    p_.when(from > 0, [&] { p_.spread(count, [&](const Expr& i) { put(i, slot(i + length)); }); });
  }

 private:
  Expr element(const Expr& position) const { return x_(with_axis(line_, axis_, position)); }

  Entry entry_of(const Expr& position) const {
    const Expr key = key_of(element(position), order_);
    const Expr own = te::cast(DType::U64, position);
    return is_packed_ ? Entry{key << kHalfWord | own} : Entry{key, own};
  }

  Entry slot(const Expr& number) const {
    Entry places;
    for (int part = 0; part < (is_packed_ ? 1 : 2); ++part)
      places.push_back(p_.result(appended(appended(line_, part), number)));
    return places;
  }

  void put(const Expr& number, const Entry& entry) {
    for (size_t part = 0; part < entry.size(); ++part) p_.set(slot(number)[part], entry[part]);
  }

  Entry kept(Entry entry) {
    for (Expr& part : entry) part = p_.local(part);
    return entry;
  }

  /// Fills a hole in a heap of `size` slots, where the entry may have to sink.
  void sift_down(const Expr& start, const Entry& entry, const Expr& size, const Dim& most) {
    const Expr hole = p_.local(start);
    const Expr child = p_.local(start * 2 + 1);
    p_.repeat_while(child < size, std::bit_width(static_cast<uint64_t>(most.most())), [&](const Expr&) {
      p_.set(child, child + te::cast(DType::I64, is_less(slot(child), slot(min(child + 1, size - 1)))));
      p_.when(
          is_less(entry, slot(child)),
          [&] {
            put(hole, slot(child));
            p_.set(hole, child);
            p_.set(child, child * 2 + 1);
          },
          [&] { p_.set(child, size); });
    });
    put(hole, entry);
  }

  te::Procedure& p_;
  Tensor x_;
  int axis_;
  Order order_;
  te::Indices line_;
  bool is_packed_;
};

}  // namespace

Tensor sort_in_order(const Tensor& x, int axis, Order order, const Dim& count) {
  constexpr int64_t kFew = 32;  // a heap is faster for this many, or for one in this many
  const Dim length = x.dim(axis);
  const bool is_packed = CHAR_BIT * size_of(x.type()) <= kHalfWord && length.most() <= UINT32_MAX;
  const Expr takes_heap = te::simplify(Expr(count) <= kFew || Expr(count) * kFew <= length, {});

  const Shape lines = with_axis(x.shape(), axis, 1);
  const Shape shape =
      appended(appended(lines, is_packed ? 1 : 2), takes_heap == te::boolean(true) ? count : length * 2);
  const Tensor entries =
      x.builder().procedure(DType::U64, shape, lines, [&](te::Procedure& p, const auto& line) {
        Sorter sorter(p, x, axis, order, line, is_packed);
        p.when(Expr(count) > 0, [&] {
          p.when(takes_heap, [&] { sorter.select_with_heap(count); }, [&] { sorter.sort_by_digits(count); });
        });
      });
  return x.builder().compute(with_axis(x.shape(), axis, count), [&](const te::Indices& at) {
    return position_in(entries(appended(appended(with_axis(at, axis, 0), is_packed ? 0 : 1), at[axis])),
                       is_packed);
  });
}

}  // namespace sureshot::ops
