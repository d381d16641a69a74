#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace sureshot {

/// The integers from `min` to `max`, both included.
struct Interval {
  int64_t min = 0;
  int64_t max = 0;

  auto operator<=>(const Interval&) const = default;
};

/// A tensor's dimension: a constant, or a formula over named symbols with ranges.
///
/// Formulas are kept as polynomials over symbols, quotients and extremes, so `(seq + 1) * 2 == 2 * seq + 2`.
/// Equality means "the same for every value of the symbols". Arithmetic that overflows is refused.
class Dim {
 public:
  struct Atom;
  struct Term {
    std::vector<std::shared_ptr<const Atom>> factors;  ///< sorted by their text
    int64_t coefficient = 0;
  };

  Dim(int64_t value = 0) : constant_(value) {}
  explicit Dim(std::shared_ptr<const Atom> atom) : terms_{{{std::move(atom)}, 1}} {}
  /// `index` is its position among a model's symbols. One that has a `usual` value is open.
  static Dim symbol(const std::string& name, Interval range, int index, std::optional<int64_t> usual = {});

  /// The product of a few open symbols' ranges would overflow, though no tensor comes near that: a run
  /// refuses sizes that memory cannot hold. So the range of an open formula ends here.
  static constexpr int64_t kBeyondMemory = int64_t{1} << 48;

  bool is_constant() const { return terms_.empty(); }
  /// Whether it has a symbol that nobody gave a range. Nothing may then be allocated for its `most`.
  bool is_open() const;
  /// The value of a constant. Refuses a formula, on behalf of whatever cannot do with one.
  int64_t value() const;
  /// It holds every value, but may hold more.
  Interval range() const;
  int64_t most() const { return is_constant() ? constant_ : range().max; }
  int64_t evaluate(std::span<const int64_t> symbols) const;
  /// The value to plan for, where only speed is at stake: with each symbol at its usual value, or else in the
  /// middle of its range.
  int64_t typical() const;
  /// The value that memory is laid out for: the most, or the typical one if it is open.
  int64_t planned() const;

  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const { return terms_; }

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_div(const Dim& a, int64_t divisor);
  friend std::optional<Dim> exact_div(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  void add(const Term& term);
  Term leading_term() const;

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // sorted by their factors; no coefficient is zero
};

/// Atoms are equal if their text is.
struct Dim::Atom {
  enum class Kind : uint8_t { Symbol, Quotient, Min, Max };

  Kind kind = Kind::Symbol;
  std::string text;
  Interval range;
  Dim a;  ///< of a symbol, its index
  Dim b;  ///< of a quotient, a constant; of an open symbol, its usual value
  bool is_open = false;
};

/// The divisor is positive.
Dim floor_div(const Dim& a, int64_t divisor);
Dim ceil_div(const Dim& a, int64_t divisor);
/// `a / b` if that is whole for every value of the symbols, as for the -1 of a reshape.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);
Dim lesser(const Dim& a, const Dim& b);
Dim greater(const Dim& a, const Dim& b);
/// Whether `a <= b` is known to hold for every value of the symbols.
bool never_exceeds(const Dim& a, const Dim& b);

/// The indices of its symbols.
std::set<int> symbols_in(const Dim& dim);
Dim substitute(const Dim& dim, const std::function<Dim(int index)>& symbol);
/// The geometric middle, as sizes matter by their ratios.
int64_t middle_of(const Interval& range);

using Shape = std::vector<Dim>;

Dim element_count(std::span<const Dim> shape);
/// Strides, in elements, of a dense tensor whose last axis is innermost.
Shape row_major_strides(const Shape& shape);
bool is_fixed(std::span<const Dim> shape);
/// The values of a shape whose dimensions are all constant.
std::vector<int64_t> values_of(std::span<const Dim> shape);
/// Such as "[1, 3, 224, 224]".
std::string to_string(const Shape& shape);

/// The most elements or steps, capped just past the limits; it refuses a rank or a sign that cannot be. An
/// extent of 0 counts as 1, since strides are worked out for empty tensors too, and an open one at its least.
int64_t most_points(const Shape& extents);

}  // namespace sureshot
