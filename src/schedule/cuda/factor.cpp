#include "schedule/cuda/factor.h"

#include <algorithm>

#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "support/arithmetic.h"
#include "te/linear.h"

namespace sureshot::cuda {
namespace {

using te::Expr;

constexpr int64_t kFar = INT32_MAX;

int64_t stride_of(const std::optional<Expr>& load, const Axes& axes) {
  if (!load || axes.ids.empty()) return kFar;
  const Dim stride = te::formula_stride_along(load->arg(0), axes.ids.back()).value_or(0);
  if (stride.is_open()) return std::max<int64_t>(stride.planned(), 2);  // only a sure 1 may be read in runs
  return stride.most() > 0 ? stride.most() : kFar;
}

}  // namespace

std::optional<Expr> main_load(const Expr& factor) {
  std::vector<Expr> loads = te::find_all(factor, te::Op::Load);
  std::erase_if(loads, [&](const Expr& load) { return te::is_guarded(factor, load); });
  if (loads.empty()) return std::nullopt;
  return std::ranges::max(loads, {}, [](const Expr& load) { return te::variables_in(load).size(); });
}

Factor::Factor(const Expr& element, Expr inside, Axes lines, Axes depth)
    : value(element),
      inside(std::move(inside)),
      lines(std::move(lines)),
      depth(std::move(depth)),
      fetched(element) {
  const std::optional<Expr> load = main_load(value);
  if (load) fetched = *load;

  // A short innermost axis, such as the taps of a first layer, gives a warp too little to coalesce.
  const int64_t line_stride = stride_of(load, this->lines);
  const int64_t depth_stride = stride_of(load, this->depth);
  along_depth = depth_stride * (this->depth.last_extent() < 8 ? 4 : 1) <= line_stride;
  stride = along_depth ? depth_stride : line_stride;

  const Axes& along = along_depth ? this->depth : this->lines;
  if (stride == 1 && !te::depends_on(this->inside, along.ids.back()))
    longest_run = along.longest_run(std::min<int64_t>(kAccessBytes / size_of(fetched.type()), 8));
}

Expr FactorTile::Layout::address(const Expr& line, const Expr& step) const {
  if (skewed_run > 0) return step * lines + floor_div(step, skewed_run) * (kWarp * skewed_run / depth) + line;
  return depth_outer ? step * pitch + line : line * pitch + step;
}

FactorTile::FactorTile(const Factor& factor, const Layout& layout, int64_t threads)
    : factor_(factor),
      layout_(layout),
      threads_(threads),
      run_(std::min(factor.longest_run, inner_extent())) {}

int64_t FactorTile::runs_per_thread() const {
  return ceil_div(layout_.lines * layout_.depth / run_, threads_);
}

double FactorTile::bytes() const {
  const double size = size_of(factor_.fetched.type());
  const double together =
      std::min(inner_extent(), (factor_.along_depth ? factor_.depth : factor_.lines).last_extent());
  const double waste =
      std::min(factor_.stride * sector_waste(together * factor_.stride * size), sector_waste(size));
  return std::min(layout_.lines, factor_.lines.count()) * layout_.depth * size * waste;
}

void FactorTile::fetch(loop::Writer& writer, const loop::Array& held, const Place& place) const {
  each_element(writer, place, [&](const Element& element) {
    const Expr fetched = te::substitute(factor_.fetched, element.at);
    writer.store(held, element.held, guard(element.exists, fetched, te::constant(held.type, 0)));
  });
}

void FactorTile::deposit(loop::Writer& writer, const loop::Array& held, const Place& place,
                         const loop::Array& shared, const Expr& start) const {
  // Without a prologue, the zeros that stand for padding are in the registers already.
  const bool is_plain =
      te::without_cast(factor_.value) == factor_.fetched || factor_.value == factor_.fetched;
  each_element(writer, place, [&](const Element& element) {
    Expr value = held[element.held];
    if (!is_plain) {
      const Expr prologue = te::rewrite(factor_.value, [&](const Expr& node) {
        return node == factor_.fetched ? te::read(0, node.type(), {}) : node;
      });
      const Expr applied = te::rewrite(te::substitute(prologue, element.at), [&](const Expr& node) {
        return node.op() == te::Op::Read ? value : node;
      });
      value = guard(element.exists, applied, te::constant(applied.type(), 0));
    }
    if (value.type() != shared.type) value = te::cast(factor_.value.type(), value);
    writer.store(shared, start + element.in_tile, te::cast(shared.type, value));
  });
}

/// Neighbouring threads take neighbouring runs.
void FactorTile::each_element(loop::Writer& writer, const Place& place,
                              const std::function<void(const Element&)>& body) const {
  const int64_t line_run = factor_.along_depth ? 1 : run_;
  const int64_t depth_run = factor_.along_depth ? run_ : 1;
  writer.unrolled("i", runs_per_thread(), [&](const Expr& turn) {
    const Expr number = turn * threads_ + loop::Writer::thread();
    const Expr inner = mod(number, inner_extent() / run_);
    const Expr outer = floor_div(number, inner_extent() / run_);
    const Expr& line = factor_.along_depth ? outer : inner;
    const Expr& step = factor_.along_depth ? inner : outer;

    writer.when(number < layout_.lines * layout_.depth / run_, [&] {
      const Expr line_number = writer.let("line", place.along_lines * (layout_.lines / line_run) + line);
      const Expr step_number = writer.let("k", place.along_depth * (layout_.depth / depth_run) + step);
      const Expr in_range =
          line_number < factor_.lines.runs(line_run) && step_number < factor_.depth.runs(depth_run);
      writer.vector(run_, [&](const Expr& lane) {
        const Expr line_lane = factor_.along_depth ? 0 : lane;
        const Expr depth_lane = factor_.along_depth ? lane : 0;
        te::Substitution at = place.outer;
        at.merge(factor_.lines.at(line_number, line_run, line_lane));
        at.merge(factor_.depth.at(step_number, depth_run, depth_lane));
        // A condition that reads memory may do so only in range.
        const Expr inside = te::substitute(factor_.inside, at);
        const bool reads = !te::find_all(inside, te::Op::Load).empty();
        body({at, reads ? guard(in_range, inside, te::boolean(false)) : in_range && inside,
              turn * run_ + lane,
              layout_.address(line * line_run + line_lane, step * depth_run + depth_lane)});
      });
    });
  });
}

}  // namespace sureshot::cuda
