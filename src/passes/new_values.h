#pragma once

#include "graph/graph.h"

/// Ways for a pass to make values out of expressions whose loads name values of the graph.
namespace sureshot {

/// A value with the shape, the order and the sources of `like`, which another program computes.
Value value_like(const Value& like, te::Program program);

/// Likewise, with another body for its one stage, which then reduces nothing.
Value map_like(const Value& like, const te::Expr& body);

/// With all that follows a reduction as one expression, if each stage has an element for each of the
/// result's.
te::Program with_one_epilogue(const te::Program& program);

/// A computed value's element at its own axes.
te::Expr own_element(const Graph& graph, ValueId id);

/// Adds the value of some stages that are written in the variables of another program, which has these
/// extents. It has the last stage's axes, and lies in memory in their order. Returns its element at those
/// variables.
te::Expr add_stages(Graph& graph, const Shape& extents, std::vector<te::Stage> stages,
                    const std::vector<std::string>& sources);

}  // namespace sureshot
