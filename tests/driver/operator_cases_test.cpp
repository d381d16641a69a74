// One list of operator cases, on every back end. tests/ops checks the interpreter's own values.

#include <gtest/gtest.h>

#include "codegen/cuda/nvrtc.h"
#include "driver/compile.h"
#include "emulator/driver.h"
#include "graph/evaluate.h"
#include "ops/einsum.h"
#include "ops/elementary.h"
#include "ops/fourier.h"
#include "ops/half.h"
#include "ops/map.h"
#include "ops/power.h"
#include "ops/resize.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/sort.h"
#include "runtime/engine.h"
#include "support/temporary_folder.h"
#include "tests/common/compare.h"
#include "tests/common/random_graph.h"
#include "tuner/pickers.h"

namespace sureshot::test {
namespace {

using namespace ops;

/// Makes a case's operands.
class Operands {
 public:
  explicit Operands(Threads threads) : builder(threads) {}

  Tensor x(const Shape& shape, DType type = DType::F32) {
    feed.push_back(random_.elements(type, element_count(shape).value()));
    return builder.input(std::to_string(feed.size()), type, shape);
  }
  Tensor w(const Shape& shape) {
    return builder.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }
  /// From -100 to 100.
  Tensor whole(const Shape& shape, DType type) {
    const Tensor real = x(shape);
    return cast(multiply(real, scalar_like(real, 100)), type);
  }

  Builder builder;
  std::vector<Bytes> feed;

 private:
  Random random_{0};
};

struct Case {
  const char* name;
  Tensor (*make)(Operands& o);
  bool has_procedure = false;  // for few threads; a GPU can run that too
};

const Window kSame{.size = 3, .pad_before = 1, .pad_after = 1};
const Window kHalving{.size = 3, .stride = 2, .pad_before = 1, .round_up = true};
const Window kDilated{.size = 2, .dilation = 3, .pad_after = 2};

const std::vector<Case> kCases{
    {"FirstLayer",
     [](Operands& o) {
       return relu(conv(o.x({1, 3, 21, 23}), o.w({20, 3, 3, 3}), o.w({20}), {kHalving, kHalving}, 1));
     }},
    {"DeepConv",
     [](Operands& o) {
       return conv(transpose(o.x({2, 5, 5, 96}), {0, 3, 1, 2}), o.w({24, 96, 3, 3}), {}, {kSame, kSame}, 1);
     }},
    {"GroupedConv",
     [](Operands& o) { return conv(o.x({1, 12, 9, 8}), o.w({18, 4, 2, 3}), {}, {kDilated, kSame}, 3); }},
    {"DepthwiseConv",
     [](Operands& o) {
       return hard_swish(conv(o.x({1, 20, 11, 9}), o.w({20, 1, 3, 3}), o.w({20}), {kSame, kHalving}, 20));
     }},
    {"Conv3d",
     [](Operands& o) {
       return conv(o.x({1, 2, 5, 6, 7}), o.x({3, 2, 3, 2, 3}), {}, {kSame, kDilated, kHalving}, 1);
     }},
    {"Linear", [](Operands& o) { return gelu(add(matmul(o.x({37, 70}), o.w({70, 45})), o.w({45}))); }},
    {"Classifier", [](Operands& o) { return matmul(o.x({1, 500}), o.w({500, 33})); }},
    {"BatchedProduct",
     [](Operands& o) { return matmul(o.x({3, 1, 9, 16}), transpose(o.x({4, 10, 16}), {0, 2, 1})); }},
    {"IntegerProduct",
     [](Operands& o) { return matmul(o.whole({5, 7}, DType::I32), o.whole({7, 6}, DType::I32)); }},
    {"DoubleProduct", [](Operands& o) { return matmul(o.x({5, 7}, DType::F64), o.x({7, 6}, DType::F64)); }},
    {"MaxPool", [](Operands& o) { return max_pool(o.x({2, 5, 10, 11}), {kHalving, kDilated}); }},
    {"AveragePool", [](Operands& o) { return average_pool(o.x({1, 8, 9, 10}), {kHalving, kSame}, false); }},
    {"GlobalPool", [](Operands& o) { return reduce_mean(o.x({1, 30, 30, 12}), {1, 2}); }},
    {"Softmax", [](Operands& o) { return softmax(o.whole({7, 197}, DType::F32), {1}); }},
    {"SoftmaxAcrossMemory", [](Operands& o) { return log_softmax(o.x({3, 11, 6}), {1}); }},
    {"LayerNorm",
     [](Operands& o) { return multiply(standardize(o.x({5, 768}), {1}, 1e-5).value, o.w({768})); }},
    {"GroupNorm", [](Operands& o) { return group_norm(o.x({2, 6, 5, 7}), 3, o.w({6}), o.w({6}), 1e-5); }},
    {"ResponseNorm", [](Operands& o) { return local_response_norm(o.x({1, 9, 4, 5}), 5, 0.1, 0.75, 1); }},
    {"SumOfAll", [](Operands& o) { return reduce_sum_square(o.x({50, 301}), {0, 1}); }},
    {"ProductOfRows", [](Operands& o) { return reduce_product(o.whole({6, 9}, DType::I64), {1}); }},
    {"LeastOfBytes", [](Operands& o) { return reduce_min(o.whole({6, 130}, DType::I8), {1}); }},
    {"AnyOfRows", [](Operands& o) { return reduce_max(o.x({9, 3}, DType::Bool), {1}); }},
    {"ArgMax", [](Operands& o) { return arg_max(o.whole({8, 90}, DType::F32), 1, Tie::Last); }},
    {"Gather", [](Operands& o) { return gather(o.w({200, 24}), o.whole({3, 5}, DType::I64), 0); }},
    {"GatherElements",
     [](Operands& o) { return gather_elements(o.x({4, 101}), o.whole({4, 7}, DType::I32), 1); }},
    {"UnalignedConcat",
     [](Operands& o) {
       return softmax(concat({tanh(o.x({4, 3})), sigmoid(o.x({4, 8})), o.x({4, 1})}, 1), {1});
     }},
    {"Transpose", [](Operands& o) { return transpose(o.x({5, 33, 20}), {2, 0, 1}); }},
    {"BackwardSlice", [](Operands& o) { return slice(o.x({9, 40}), {{1, 38, 12, -3}, {0, 1, 4, 2}}); }},
    {"Pad", [](Operands& o) { return pad(o.x({4, 5}), {{5, 1}, {-1, 7}}, Border::Reflect); }},
    {"Triangle",
     [](Operands& o) { return keep_triangle(o.x({2, 6, 9}), Triangle::Upper, o.x({}, DType::I64)); }},
    {"Resize",
     [](Operands& o) {
       return resize(o.x({1, 4, 5, 6}), {{2, 12, te::constant(DType::F32, 2.5)}, {3, 12}},
                     {.filter = {Filter::Kind::Nearest}});
     }},
    {"DepthToSpace",
     [](Operands& o) { return depth_to_space(o.x({1, 12, 3, 5}), 2, BlockOrder::Innermost); }},
    {"Remainder",
     [](Operands& o) { return floor_remainder(o.whole({9, 1}, DType::I16), o.whole({31}, DType::I16)); }},
    {"Activations",
     [](Operands& o) { return power(softplus(mish(elu(o.whole({300}, DType::F32), 1))), o.x({300})); }},
    {"ConvTranspose",
     [](Operands& o) {
       return conv_transpose(o.x({1, 6, 5, 4}), o.w({6, 5, 3, 2}), o.w({10}), {kHalving, kDilated}, 2);
     }},
    {"CubicResize",
     [](Operands& o) {
       return resize(o.x({1, 4, 9, 6}), {{2, 4, te::constant(DType::F32, 0.5)}, {3, 15}},
                     {.filter = {Filter::Kind::Cubic}, .antialias = true});
     }},
    {"Sample",
     [](Operands& o) {
       return sample(o.x({2, 3, 5, 6}), {o.x({2, 7}), o.x({2, 7})}, {.border = Border::Mirror});
     }},
    {"Scan", [](Operands& o) { return scan(o.x({3, 300}), te::Reducer::Sum, 1, true, true); }, true},
    {"TopK",
     [](Operands& o) { return sort(o.whole({2, 150, 3}, DType::I8), 1, Order::Descending, 20).positions; },
     true},
    {"Sort", [](Operands& o) { return sort(o.x({2, 90}, DType::F64), 1, Order::Ascending, 90).positions; },
     true},
    {"Fourier", [](Operands& o) { return fourier(o.x({2, 70, 2}), 1, 120, Transform::InverseHalf); }},
    {"Scatter",
     [](Operands& o) {
       return scatter_slices(o.x({101, 3}), o.whole({70, 1}, DType::I64), o.x({70, 3}), te::Reducer::Sum);
     },
     true},
    {"Einsum",
     [](Operands& o) { return einsum("bij,jk,bkk->bi", {o.x({2, 5, 20}), o.w({20, 7}), o.x({2, 7, 7})}); }},
    {"Series",
     [](Operands& o) {
       return map(o.whole({99}, DType::F32), o.x({99}), [](const te::Expr& a, const te::Expr& b) {
         return math::sin(a) + math::fmod(a, b) + math::atan(b);
       });
     }},
    {"Halves", [](Operands& o) { return widen(narrow(o.x({99}), DType::F16), DType::F16); }},
    {"SiblingProducts",
     [](Operands& o) {
       const Tensor x = o.x({2, 600});
       const Tensor a = matmul(tanh(matmul(x, o.w({600, 500}))), o.w({500, 9}));
       const Tensor b = matmul(tanh(matmul(x, o.w({600, 500}))), o.w({500, 9}));
       return concat({a, b, softmax(x, {1}), sigmoid(x)}, 1);
     }},
    {"Empty", [](Operands& o) { return concat({relu(o.x({0, 3})), o.x({2, 3})}, 0); }},
};

class OperatorCases : public testing::TestWithParam<Case> {
 protected:
  /// Returns whether any kernel runs on tensor cores. The artifact's own tolerance then holds.
  static bool check(const CompileJob& job, Threads threads) {
    const Target& target = job.target;
    Operands operands(threads);
    const Tensor result = GetParam().make(operands);
    operands.builder.output("y", result);
    const Graph& graph = operands.builder.graph();

    const TemporaryFolder folder;
    tuner::PredictingPicker picker(
        {tuner::shipped_predictor(target.gpu ? tuner::Machine::Gpu : tuner::Machine::Cpu)});
    compile(graph, job, picker, folder / "case.sshot");
    const artifact::Artifact artifact = artifact::read_artifact(folder / "case.sshot");
    const auto engine = target.gpu ? runtime::cuda_engine(artifact, *sureshot_emulated_driver())
                                   : runtime::cpu_engine(artifact, 2);
    const auto context = engine->make_context();

    const Bytes expected = evaluate(graph, operands.feed).front();
    std::vector<std::byte> got(expected.size());
    for (size_t i = 0; i < operands.feed.size(); ++i)
      context->inputs()[i].data = const_cast<std::byte*>(operands.feed[i].data());
    context->outputs()[0].data = got.data();
    EXPECT_EQ(context->run(nullptr), -1);
    const bool rounds = std::ranges::any_of(artifact.manifest.kernels, [](const artifact::Kernel& kernel) {
      return kernel.schedule.find("cuda_mma") != std::string::npos;
    });
    if (result.type() == DType::F32 && (rounds || job.precision > te::Precision::Tf32)) {
      EXPECT_LE(relative_error(got, expected.span()), artifact.manifest.tolerance) << name_of(job.precision);
    } else {
      EXPECT_TRUE(are_close(result.type(), got, expected.span(), 1e-4));
    }
    return rounds;
  }
};

TEST_P(OperatorCases, OnTheCpu) { check({host_target()}, Threads::Few); }

TEST_P(OperatorCases, InEmulatedCuda) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  check({find_target("cuda:sm_90")}, Threads::Many);
  if (GetParam().has_procedure) check({find_target("cuda:sm_90")}, Threads::Few);
}

TEST_P(OperatorCases, InUntimedCuda) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  using enum te::Precision;
  const auto check_in = [](te::Precision precision) {
    return check({.target = find_target("cuda:sm_90"),
                  .precision = precision,
                  .repertoire = {.timed = {"cuda_contraction", "cuda_tensor"}, .untimed = true}},
                 Threads::Many);
  };
  if (!check_in(Tf32)) return;
  check_in(Fp16);
  check_in(Bf16);
}

INSTANTIATE_TEST_SUITE_P(All, OperatorCases, testing::ValuesIn(kCases),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace sureshot::test
