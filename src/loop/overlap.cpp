#include "loop/overlap.h"

#include <algorithm>

#include "loop/uses.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

constexpr int64_t kPrefetchBytes = 64;  // what L2 fetches from memory at once
constexpr int64_t kMostPrefetches = 8;  // of one thread, for one operand
constexpr int64_t kShareOfL2 = 4;       // more would push out what the previous launch is working on

bool is_call(const Statement& statement, Intrinsic intrinsic) {
  const Call* call = std::get_if<Call>(&statement);
  return call != nullptr && call->intrinsic == intrinsic;
}

/// The constants that it reads, but for tables, of which the data pick a few rows.
std::set<int> weights_of(const Function& function) {
  std::set<int> weights = buffers_in(function);
  visit_nodes(function.body, te::Op::Load, [&](const Expr& node) {
    if (te::find_all(node, te::Op::Load).size() > 1) weights.erase(node.id());
  });
  std::erase_if(weights, [&](int buffer) { return !function.buffers[buffer].constant; });
  return weights;
}

Block prefetches_for(const Function& function, int64_t l2_bytes) {
  Block block;
  for (const int id : weights_of(function)) {
    const Buffer& buffer = function.buffers[id];
    const int64_t step = kPrefetchBytes / size_of(buffer.type);
    const int64_t turns =
        ceil_div(buffer.elements, step * function.threads * std::max<int64_t>(function.tasks.planned(), 1));
    if (turns > kMostPrefetches || buffer.elements * size_of(buffer.type) > l2_bytes / kShareOfL2) continue;
    for (int64_t turn = 0; turn < turns; ++turn) {
      const Expr number =
          (te::var(Function::kTask) * turns + turn) * function.threads + te::var(Function::kThread);
      const Expr index = te::simplify(number * step, function.ranges);
      block.emplace_back(If{index < buffer.elements, {Prefetch{id, index}}, {}});
    }
  }
  return block;
}

void verify_early(const Function& function, const Block& early) {
  visit_nodes(early, te::Op::Checked, [](const Expr&) { bug("a kernel checks an index before it waits"); });
  visit_nodes(early, te::Op::Load, [&](const Expr& node) {
    const Buffer& buffer = function.buffers[node.id()];
    CHECK(buffer.constant || !is_parameter(buffer))
        << "a kernel touches " << to_string(node) << " before it waits";
  });
}

}  // namespace

void overlap_with_previous(Function& function, int64_t l2_bytes) {
  Block& body = function.body;
  auto wait = std::ranges::find_if(
      body, [](const Statement& each) { return is_call(each, Intrinsic::AwaitPrevious); });
  if (wait == body.end()) wait = body.insert(body.begin(), Call{Intrinsic::AwaitPrevious});
  verify_early(function, {body.begin(), wait});
  std::get<Call>(*wait).args = {te::load(function.output, function.buffers[function.output].type, {0})};

  const Block prefetches = prefetches_for(function, l2_bytes);
  body.insert(body.insert(wait + 1, Call{Intrinsic::ReleaseNext}) - 1, prefetches.begin(), prefetches.end());
}

bool overlaps(const Function& function) {
  return std::ranges::any_of(function.body,
                             [](const Statement& each) { return is_call(each, Intrinsic::ReleaseNext); });
}

}  // namespace sureshot::loop
