#include "tuner/forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/error.h"
#include "support/json.h"

namespace sureshot::tuner {
namespace {

enum class Kind : uint8_t { Leaf, MissingGoesLeft, MissingGoesRight };

/// A node in a file. Each tree's come level by level, so where the children lie needs no saying.
struct [[gnu::packed]] Stored {
  float value;  // a threshold, or what a leaf adds
  uint8_t feature;
  Kind kind;
};

void append_tree(const nlohmann::json& tree, std::vector<uint8_t>& bytes) {
  std::vector<size_t> order{0};
  for (size_t i = 0; i < order.size(); ++i) {
    const auto field = [&, node = order[i]](const char* name) { return tree.at(name).at(node); };
    Stored stored{field("split_conditions"), 0, Kind::Leaf};
    if (field("left_children") >= 0) {
      stored.feature = field("split_indices");
      stored.kind = field("default_left") != 0 ? Kind::MissingGoesLeft : Kind::MissingGoesRight;
      order.insert(order.end(), {field("left_children"), field("right_children")});
    }
    if (order.size() > tree.at("left_children").size()) refuse("a tree has a cycle");
    const auto written = std::bit_cast<std::array<uint8_t, sizeof stored>>(stored);
    bytes.insert(bytes.end(), written.begin(), written.end());
  }
}

}  // namespace

Forest Forest::from_bytes(std::span<const uint8_t> bytes) {
  Data data{.bytes = {bytes.begin(), bytes.end()}};
  const size_t count = bytes.size() / sizeof(Stored);
  data.nodes.reserve(count);
  uint32_t tree_end = 0;  // as far as the nodes so far tell
  uint32_t level_end = 0;
  for (uint32_t i = 0; i < count; ++i) {
    if (i == tree_end) {
      data.trees.push_back({i, 0});
      level_end = ++tree_end;
    } else if (i == level_end) {
      ++data.trees.back().depth;
      level_end = tree_end;
    }
    Stored stored{};
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    if (stored.kind == Kind::Leaf) {
      data.nodes.push_back({-INFINITY, i - 1, 0, stored.value});
      continue;
    }
    const uint32_t column = 2 * stored.feature + (stored.kind == Kind::MissingGoesLeft ? 0 : 1);
    data.nodes.push_back({stored.value, tree_end, column, 0});
    data.features = std::max<size_t>(data.features, stored.feature + 1);
    tree_end += 2;
  }
  if (tree_end * sizeof(Stored) != bytes.size()) refuse("its last tree is cut short");
  Forest forest;
  forest.data_ = std::make_shared<const Data>(std::move(data));
  return forest;
}

Forest Forest::from_xgboost(std::span<const uint8_t> bytes) {
  const nlohmann::json saved = parse_json(std::as_bytes(bytes), nlohmann::json::input_format_t::ubjson);
  std::vector<uint8_t> stored;
  for (const nlohmann::json& tree : saved.at("learner").at("gradient_booster").at("model").at("trees"))
    append_tree(tree, stored);
  return from_bytes(stored);
}

std::vector<float> Forest::corrections(const Table& table) const {
  constexpr size_t kRows = 16;  // that go down a tree side by side, as each step waits for two loads
  CHECK_GE(table.columns, features());
  const std::span nodes = data_->nodes;
  std::vector<float> sums(table.rows());
  std::vector<std::array<float, kRows>> columns(2 * table.columns);
  for (size_t first = 0; first < sums.size(); first += kRows) {
    const size_t rows = std::min(kRows, sums.size() - first);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t feature = 0; feature < table.columns; ++feature) {
        const float value = table.cells[(first + row) * table.columns + feature];
        columns[2 * feature][row] = std::isnan(value) ? -INFINITY : value;
        columns[2 * feature + 1][row] = std::isnan(value) ? INFINITY : value;
      }
    }
    for (const auto& [root, depth] : data_->trees) {
      std::array<uint32_t, kRows> at{};
      at.fill(root);
      for (uint32_t level = 0; level < depth; ++level) {
        for (size_t row = 0; row < rows; ++row) {
          const Node& node = nodes[at[row]];
          at[row] = node.left + static_cast<uint32_t>(columns[node.column][row] >= node.threshold);
        }
      }
      for (size_t row = 0; row < rows; ++row) sums[first + row] += nodes[at[row]].leaf;
    }
  }
  return sums;
}

Forest operator+(const Forest& first, const Forest& second) {
  std::vector<uint8_t> both = first.bytes();
  both.insert(both.end(), second.bytes().begin(), second.bytes().end());
  return Forest::from_bytes(both);
}

}  // namespace sureshot::tuner
