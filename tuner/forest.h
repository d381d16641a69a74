#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace sureshot::tuner {

/// Rows of features, one after the other. A missing one is NaN.
struct Table {
  size_t columns = 0;
  std::vector<float> cells;

  size_t rows() const { return cells.size() / columns; }
};

/// Decision trees whose leaves add up to a correction. Copies share them.
class Forest {
 public:
  /// docs/tuner.md gives the format. Each refuses trees that are damaged.
  static Forest from_bytes(std::span<const uint8_t> bytes);
  /// From what XGBoost saves as UBJSON.
  static Forest from_xgboost(std::span<const uint8_t> bytes);
  const std::vector<uint8_t>& bytes() const { return data_->bytes; }

  /// The least number of columns that a table must have.
  size_t features() const { return data_->features; }
  /// One for each row.
  std::vector<float> corrections(const Table& table) const;

  /// The trees of both.
  friend Forest operator+(const Forest& first, const Forest& second);

 private:
  /// A step goes to `left` if the column is below the threshold, and else to the node after that. From a leaf
  /// it leads to the same leaf, so that all rows can take as many steps, with no branch.
  struct Node {
    float threshold;
    uint32_t left;
    uint32_t column;  // each feature has two: in the first a missing value is low, and in the second high
    float leaf;
  };

  struct Tree {
    uint32_t root;
    uint32_t depth;
  };

  struct Data {
    std::vector<uint8_t> bytes;
    std::vector<Node> nodes;
    std::vector<Tree> trees;
    size_t features;
  };

  std::shared_ptr<const Data> data_ = std::make_shared<const Data>();
};

}  // namespace sureshot::tuner
