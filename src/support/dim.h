#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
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
/// Formulas are kept as polynomials over symbols and quotients, so `(seq + 1) * 2 == 2 * seq + 2`. Equality
/// means "the same for every value of the symbols". Arithmetic that overflows is refused.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}
  static Dim symbol(std::string name, Interval range);

  bool is_constant() const { return terms_.empty(); }
  /// The value of a constant. Calling it on a formula is a bug.
  int64_t value() const;
  Interval range() const;
  int64_t evaluate(const std::map<std::string, int64_t>& symbols) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_div(const Dim& a, int64_t divisor);
  friend std::optional<Dim> exact_div(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  struct Atom;
  struct Term {
    std::vector<std::shared_ptr<const Atom>> factors;  // sorted by their text
    int64_t coefficient = 0;
  };

  void add(const Term& term);

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // sorted by their factors; no coefficient is zero
};

/// The divisor is positive.
Dim floor_div(const Dim& a, int64_t divisor);
Dim ceil_div(const Dim& a, int64_t divisor);
/// `a / b` if that is whole for every value of the symbols, as for the -1 of a reshape.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

Dim element_count(std::span<const Dim> shape);
/// Strides, in elements, of a dense tensor whose last axis is innermost.
Shape row_major_strides(const Shape& shape);
/// The values of a shape whose dimensions are all constant.
std::vector<int64_t> values_of(std::span<const Dim> shape);
/// Such as "[1, 3, 224, 224]".
std::string to_string(const Shape& shape);

}  // namespace sureshot
