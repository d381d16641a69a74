#pragma once

#include <gmock/gmock.h>

#include <limits>
#include <vector>

#include "graph/builder.h"
#include "graph/evaluate.h"
#include "support/error.h"

namespace sureshot::ops {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Builds a graph on inputs with given values, and interprets it.
class OpTest : public testing::Test {
 protected:
  Tensor input(const Shape& shape, const std::vector<double>& values, DType type = DType::F32) {
    const size_t size = size_of(type);
    std::vector<std::byte> bytes(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) te::Scalar::of_real(type, values[i]).write(&bytes[i * size]);
    feed_.emplace_back(std::move(bytes));
    return builder.input(fmt::format("x{}", feed_.size()), type, shape);
  }

  /// An input that holds 1, 2, 3 and so on.
  Tensor counting(const Shape& shape) {
    std::vector<double> values;
    for (int i = 1; i <= element_count(shape).value(); ++i) values.push_back(i);
    return input(shape, values);
  }

  std::vector<double> run(const Tensor& result) const {
    Graph graph = builder.graph();
    graph.outputs.push_back({"y", result.id()});
    verify(graph);
    const Bytes bytes = evaluate(graph, feed_).front();
    std::vector<double> values;
    for (size_t offset = 0; offset < bytes.size(); offset += size_of(result.type())) {
      values.push_back(te::Scalar::read(result.type(), bytes.data() + offset).cast(DType::F64).real);
    }
    return values;
  }

  void expect(const Tensor& result, const Shape& shape, const std::vector<double>& values) const {
    EXPECT_EQ(to_string(result.shape()), to_string(shape));
    EXPECT_THAT(run(result), testing::Pointwise(testing::NanSensitiveDoubleNear(1e-5), values));
  }

  const Value& value_of(const Tensor& tensor) const { return builder.graph()[tensor.id()]; }
  te::Expr body_of(const Tensor& tensor) const { return value_of(tensor).node()->program.stages.back().body; }

  static auto is_refused_with(const std::string& text) {
    return testing::ThrowsMessage<UserError>(testing::HasSubstr(text));
  }

  Builder builder;

 private:
  std::vector<Bytes> feed_;
};

}  // namespace sureshot::ops
