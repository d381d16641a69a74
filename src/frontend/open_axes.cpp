#include "frontend/open_axes.h"

#include <algorithm>
#include <numeric>

#include "support/namesake.h"

namespace sureshot::frontend {
namespace {

bool are_namesakes(const OpenAxis& a, const OpenAxis& b) { return a.name == b.name && a.range == b.range; }

}  // namespace

Shape OpenAxes::declare(const std::vector<OpenAxis>& axes) {
  if (axes_.empty()) {
    axes_ = axes;
    leaders_.resize(axes.size());
    std::iota(leaders_.begin(), leaders_.end(), 0);
    renumber();
  }
  Shape sizes;
  for (const size_t leader : leaders_)
    sizes.push_back(dim_of(symbols_, static_cast<int>(std::ranges::find(owners_, leader) - owners_.begin())));
  return sizes;
}

void OpenAxes::renumber() {
  symbols_.clear();
  owners_.clear();
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (leaders_[axis] != axis) continue;
    symbols_.push_back({new_name(axes_[axis].name), axes_[axis].range});
    owners_.push_back(axis);
  }
  ties_on_refusal = false;
}

std::string OpenAxes::new_name(const std::string& name) const {
  const auto is_used = [&](const std::string& text) {
    return std::ranges::count(symbols_, text, &Symbol::name) > 0;
  };
  if (!is_used(name)) return name;
  const auto has_name = [&](size_t owner) { return axes_[owner].name == name; };
  for (int number = static_cast<int>(std::ranges::count_if(owners_, has_name)) + 1;; ++number) {
    std::string text = namesake(name, number);
    if (!is_used(text) && std::ranges::count(axes_, text, &OpenAxis::name) == 0) return text;
  }
}

bool OpenAxes::has_loose() const {
  std::set<std::pair<std::string_view, Interval>> seen;
  return std::ranges::any_of(owners_, [&](size_t axis) {
    return leaders_[axis] == axis && !seen.emplace(axes_[axis].name, axes_[axis].range).second;
  });
}

bool OpenAxes::has_new_ties() const {
  return std::ranges::any_of(owners_, [&](size_t axis) { return leaders_[axis] != axis; });
}

int OpenAxes::leader_of(int index) const {
  return static_cast<int>(std::ranges::lower_bound(owners_, leaders_[owners_[index]]) - owners_.begin());
}

Dim OpenAxes::size_of(int index) const { return symbols_[index].equals.value_or(dim_of(symbols_, index)); }

Dim OpenAxes::current(const Dim& size) const {
  const std::set<int> indices = symbols_in(size);
  if (indices.empty() || *indices.rbegin() >= std::ssize(symbols_)) return size;  // the data decides it
  return substitute(size, [&](int index) { return size_of(leader_of(index)); });
}

std::set<int> OpenAxes::all_symbols() const {
  std::set<int> indices;
  for (int index = 0; index < std::ssize(symbols_); ++index) indices.insert(index);
  return indices;
}

std::vector<OpenAxes::Pair> OpenAxes::loose_pairs(const std::set<int>& indices) const {
  std::set<int> leaders;
  for (const int index : indices) {
    if (index < std::ssize(symbols_)) leaders.insert(leader_of(index));
  }
  std::vector<Pair> pairs;
  for (const int a : leaders) {
    for (const int b : leaders) {
      if (a < b && are_namesakes(axes_[owners_[a]], axes_[owners_[b]])) pairs.emplace_back(a, b);
    }
  }
  return pairs;
}

void OpenAxes::tie(Pair pair) { std::ranges::replace(leaders_, owners_[pair.second], owners_[pair.first]); }

bool OpenAxes::tie_to_close(const Dim& gap) {
  const Dim open = current(gap);
  const std::set<int> indices = symbols_in(open);
  if (indices.empty() || *indices.rbegin() >= std::ssize(symbols_)) return false;
  const auto closes = [&](std::span<const Pair> pairs) {
    return substitute(open, [&](int index) {
             const auto pair = std::ranges::find(pairs, index, &Pair::second);
             return size_of(pair == pairs.end() ? index : pair->first);
           }) == 0;
  };
  std::set<int> candidates = indices;  // and those that the gap may hold as their formulas
  for (const int index : all_symbols()) {
    if (symbols_[index].equals) candidates.insert(index);
  }
  for (const Pair& pair : loose_pairs(candidates)) {
    if (!closes({&pair, 1})) continue;
    tie(pair);
    return true;
  }
  return closes(loose_pairs(indices)) && tie_among(indices);
}

bool OpenAxes::tie_among(std::set<int> indices) {
  for (const int index : all_symbols()) {  // one that equals another shows as that
    const auto stands_for_it = [&](int other) { return symbols_[index].equals == dim_of(symbols_, other); };
    if (std::ranges::any_of(indices.begin(), indices.lower_bound(std::ssize(symbols_)), stands_for_it))
      indices.insert(index);
  }
  const std::vector<Pair> pairs = loose_pairs(indices);
  if (pairs.empty()) return false;
  const auto aligned = std::ranges::find_if(pairs, [&](const Pair& pair) {
    return axes_[owners_[pair.first]].position == axes_[owners_[pair.second]].position;
  });
  tie(aligned == pairs.end() ? pairs.front() : *aligned);
  return true;
}

bool OpenAxes::tie_equals() {
  for (const auto& [a, b] : loose_pairs(all_symbols())) {
    if ((!symbols_[a].equals && !symbols_[b].equals) || formula_of(symbols_, a) != formula_of(symbols_, b))
      continue;
    tie({a, b});
    return true;
  }
  return false;
}

bool OpenAxes::tie_all() {
  const bool had_loose = has_loose();
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    leaders_[axis] = std::ranges::find_if(axes_, std::bind_front(are_namesakes, axes_[axis])) - axes_.begin();
  }
  return had_loose;
}

}  // namespace sureshot::frontend
