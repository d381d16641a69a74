#include <gmock/gmock.h>

#include "graph/builder.h"
#include "graph/evaluate.h"
#include "graph/operands.h"
#include "support/error.h"
#include "tests/common/elements.h"

namespace sureshot::test {
namespace {

using Floats = std::vector<float>;
using te::Indices;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Bytes floats(Floats elements) { return Bytes(std::move(elements)); }

class Building : public testing::Test {
 protected:
  Tensor sum_of(const Tensor& x) {
    return builder.reduce({}, te::Reducer::Sum, x.shape(),
                          [&](const Indices&, const Indices& r) { return x(r); });
  }

  Floats run(const Tensor& result, const std::vector<Bytes>& inputs,
             const std::vector<int64_t>& symbols = {}) {
    builder.output("y", result);
    const Graph graph = Builder(builder).finish();
    verify(graph);
    return elements_of(evaluate(graph, inputs, symbols).back());
  }

  Builder builder;
};

TEST_F(Building, AProductOfAnInputAndAConstant) {
  const Tensor a = builder.input("a", DType::F32, {2, 3});
  const Tensor b = builder.constant(DType::F32, {3, 2}, floats({1, 0, 10, -1, 100, 2}));
  const Tensor product =
      builder.reduce({2, 2}, te::Reducer::Sum, {3},
                     [&](const Indices& i, const Indices& r) { return a({i[0], r[0]}) * b({r[0], i[1]}); });
  EXPECT_EQ(run(product, {floats({1, 2, 3, 4, 5, 6})}), (Floats{321, 4, 654, 7}));
}

TEST_F(Building, AReductionOfNothingIsItsIdentity) {
  const Tensor x = builder.input("x", DType::F32, {0});
  const Tensor product =
      builder.reduce({2}, te::Reducer::Product, {0}, [&](const Indices&, const Indices& r) { return x(r); });
  EXPECT_EQ(run(product, {Bytes()}), (Floats{1, 1}));
}

TEST_F(Building, AJoinMayHoldOnePartTwice) {
  const Tensor a = builder.input("a", DType::F32, {2, 1});
  const Tensor b = builder.input("b", DType::F32, {2, 2});
  EXPECT_EQ(run(builder.join({a, b, a}, 1), {floats({1, 2}), floats({3, 4, 5, 6})}),
            (Floats{1, 3, 4, 1, 2, 5, 6, 2}));
}

TEST_F(Building, ANodeListsEachOperandOnceAndAnOutputCountsAsAReader) {
  const Tensor a = builder.input("a", DType::F32, {2});
  const Tensor b = builder.input("b", DType::F32, {2});
  const Tensor y = builder.compute({2}, [&](const Indices& i) { return b(i) - a(i) * b({0}); });
  builder.output("b", b);
  EXPECT_EQ(run(y, {floats({1, 2}), floats({3, 4})}), (Floats{0, -2}));

  const Node& node = *builder.graph()[y.id()].node();
  EXPECT_THAT(node.inputs, ElementsAre(b.id(), a.id()));
  EXPECT_TRUE(node_over_operands(program_over_values(node), {}).program == node.program);
  EXPECT_THAT(count_readers(builder.graph()), ElementsAre(1, 2, 1));
}

TEST_F(Building, AnInputIsKnownOnlyOnceItsOfferedValueIsBuiltIn) {
  const Tensor sizes = builder.input("sizes", DType::I64, {2});
  const Tensor total = sum_of(sizes);
  builder.offer(sizes, Bytes(std::vector<int64_t>{3, 4}));
  EXPECT_FALSE(builder.known_sizes(total).has_value());
  builder.specialize(total);
  EXPECT_EQ(to_string(builder.known_sizes(total).value()), "[7]");
  EXPECT_THAT(builder.origin().specialized, ElementsAre("sizes"));
  EXPECT_NO_THROW(verify(builder.graph()));
}

TEST_F(Building, SizesThatFollowFromASymbolBecomeFormulas) {
  builder.set_symbols({{"n", {1, 50}}});
  const Dim n = dim_of(builder.graph().symbols, 0);
  const Tensor multiples = builder.compute({3}, [&](const Indices& i) { return i[0] * n + 1; });
  EXPECT_TRUE(builder.known_sizes(multiples) == (Shape{1, n + 1, 2 * n + 1}));
  const Tensor total = sum_of(multiples);
  EXPECT_TRUE(builder.known_sizes(total) == Shape{3 * n + 3});
  EXPECT_EQ(
      run(builder.compute({}, [&](const Indices&) { return te::cast(DType::F32, total({})); }), {}, {10}),
      Floats{33});
}

TEST_F(Building, CountsThatAreComputedAlikeGiveOneSize) {
  const Tensor mask = builder.input("mask", DType::I64, {4});
  const Tensor other = builder.input("other", DType::I64, {4});
  const Dim size = builder.size_from(sum_of(mask), 4);
  EXPECT_TRUE(builder.size_from(sum_of(mask), 4) == size);
  EXPECT_FALSE(builder.size_from(sum_of(other), 4) == size);

  const Tensor ramp = builder.compute({size}, [](const Indices& i) { return te::cast(DType::F32, i[0]); });
  EXPECT_EQ(run(ramp, {Bytes(std::vector<int64_t>{1, 0, 1, 1}), Bytes(std::vector<int64_t>(4))}),
            (Floats{0, 1, 2}));
}

TEST_F(Building, RefusesWhatIsTooLargeAndANameWithANul) {
  EXPECT_THAT([&] { builder.input("x", DType::F32, {1 << 20, 1 << 19}); },
              ThrowsMessage<UserError>(HasSubstr("too large")));
  EXPECT_THAT([&] { builder.input(std::string("a\0b", 3), DType::F32, {}); },
              ThrowsMessage<UserError>(HasSubstr("NUL")));
}

TEST_F(Building, TheVerifierCatchesALateOperandAWrongShapeAndMissingBytes) {
  const Tensor x = builder.constant(DType::F32, {2}, floats({1, 2}));
  const ValueId sum = sum_of(x).id();
  const auto verify_after = [&](const std::function<void(Graph&)>& damage) {
    Graph graph = builder.graph();
    damage(graph);
    verify(graph);
  };
  EXPECT_NO_THROW(verify_after([](Graph&) {}));
  EXPECT_THROW(verify_after([&](Graph& graph) { graph[sum].node()->inputs = {sum}; }), dmlc::Error);
  EXPECT_THROW(verify_after([&](Graph& graph) { graph[sum].shape = {1}; }), dmlc::Error);
  EXPECT_THROW(verify_after([&](Graph& graph) { graph[x.id()].definition = Constant{floats({1})}; }),
               dmlc::Error);
}

TEST(Values, LieInTheirOrder) {
  const Value channels_last{DType::F32, {2, 3, 4, 5}, {0, 2, 3, 1}};
  EXPECT_THAT(values_of(operand_in_order(channels_last).strides), ElementsAre(60, 1, 15, 3));
}

/// [[1, 2, 3], [4, 5, 6]] in bytes, with the columns' factors 1, 10 and 100.
Value scaled_matrix() {
  return {
      DType::F32,
      {2, 3},
      {},
      Constant{Bytes(std::vector<int8_t>{1, 2, 3, 4, 5, 6}), Constant::Scale{1, {1, 10, 100}}, DType::I8}};
}

TEST(Constants, AreDecodedAndScaled) {
  EXPECT_EQ(elements_of(plain_bytes(scaled_matrix())), (Floats{1, 20, 300, 4, 50, 600}));
  const Constant halves{.bytes = Bytes(std::vector<uint16_t>{0x3c00, 0xc100, 0x0001}), .stored = DType::F16};
  EXPECT_EQ(elements_of(plain_bytes({DType::F32, {3}, {}, halves})), (Floats{1, -2.5, 0x1p-24}));
}

TEST(Constants, AreNotCopiedIfPlain) {
  const Bytes bytes = floats({1, 2});
  EXPECT_EQ(plain_bytes({DType::F32, {2}, {}, Constant{bytes}}).data(), bytes.data());
}

TEST(Constants, KeepTheirFactorsWhenCroppedAndJoined) {
  const Value right = crop_constant(scaled_matrix(), std::vector<Interval>{{0, 1}, {1, 2}});
  EXPECT_EQ(elements_of(plain_bytes(right)), (Floats{20, 300, 50, 600}));
  const Value joined = join_constants({right, scaled_matrix()}, 1);
  EXPECT_EQ(to_string(joined.shape), "[2, 5]");
  EXPECT_EQ(elements_of(plain_bytes(joined)), (Floats{20, 300, 1, 20, 300, 50, 600, 4, 50, 600}));
}

}  // namespace
}  // namespace sureshot::test
