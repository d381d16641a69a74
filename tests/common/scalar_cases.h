#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "support/bytes.h"
#include "te/kernel.h"

/// Every operation on every type, at the values where they go wrong: one list for all back ends.
namespace sureshot::test {

struct ScalarCase {
  te::Kernel kernel;
  std::vector<Bytes> inputs;
};

inline Bytes bytes_of(const std::vector<te::Scalar>& values) {
  const size_t size = size_of(values.front().type);
  std::vector<std::byte> bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) values[i].write(&bytes[i * size]);
  return Bytes(std::move(bytes));
}

inline Bytes awkward_values(DType type) {
  std::vector<te::Scalar> values{te::Scalar::lowest(type), te::Scalar::highest(type)};
  for (const double real : {0.0, 1.0, -1.0, 2.0, -7.0, 0.5, -2.5, 3.5, 100.0, -100.0, 300.0, 1e10, -1e30,
                            std::numeric_limits<double>::quiet_NaN()}) {
    values.push_back(te::Scalar::of_real(type, real));
  }
  values.push_back(te::Scalar::of_integer(DType::I64, (int64_t{1} << 53) + 1).cast(type));
  return bytes_of(values);
}

/// `result[i, j] = body`, which may load `x0[i]` and `x1[j]`.
inline ScalarCase over_all_pairs(DType type, const te::Expr& body) {
  const Bytes values = awkward_values(type);
  const Dim count = values.size() / size_of(type);
  const te::Operand operand = te::dense_operand(type, {count});
  return {{{operand, operand},
           te::dense_operand(body.type(), {count, count}),
           {{count, count}, {{{0, 1}, {}, te::Reducer::None, body}}}},
          {values, values}};
}

inline constexpr std::array kAllTypes{DType::F32, DType::F64, DType::Bool, DType::I8,  DType::I16, DType::I32,
                                      DType::I64, DType::U8,  DType::U16,  DType::U32, DType::U64};

inline constexpr std::array kHalfTypes{DType::F16, DType::BF16};

/// All that can be done to a 16-bit float: it is moved, and converted from and to float32.
inline std::vector<ScalarCase> half_cases(DType half) {
  const te::Expr x = te::load(0, half, {te::var(0)});
  const te::Expr y = te::load(1, half, {te::var(1)});
  const auto wide = [](const te::Expr& each) { return te::cast(DType::F32, each); };
  std::vector<ScalarCase> cases;
  for (const te::Expr& body :
       {x, y, wide(x), select(wide(x) < wide(y), x, y),
        guard(wide(x) <= wide(y), y, te::constant(half, -2.5)),
        guard(te::var(0) < 3, y, te::constant(half, 0)), te::cast(half, wide(x) * wide(y)),
        te::cast(DType::F64, wide(y)), te::cast(DType::I32, wide(y)), te::reinterpret(DType::I16, y)})
    cases.push_back(over_all_pairs(half, body));
  for (const DType from : {DType::F64, DType::I32}) {
    for (const int side : {0, 1})
      cases.push_back(over_all_pairs(from, te::cast(half, wide(te::load(side, from, {te::var(side)})))));
  }

  // Every pattern is widened. Each number is rounded, with the tie above it and the floats beside that tie.
  std::vector<te::Scalar> patterns;
  std::vector<te::Scalar> floats;
  for (int64_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const te::Scalar number =
        patterns.emplace_back(te::Scalar::of_integer(DType::U16, bits)).reinterpret(half);
    const double below = te::Scalar::of_integer(DType::U16, bits - 1).reinterpret(half).real;
    const double above = te::Scalar::of_integer(DType::U16, bits + 1).reinterpret(half).real;
    const auto tie =
        static_cast<float>(number.real + (std::isinf(above) ? number.real - below : above - number.real) / 2);
    for (const double real : {number.real, double{tie}, double{std::nextafter(tie, 0.0F)},
                              double{std::nextafter(tie, std::copysign(INFINITY, tie))}})
      floats.push_back(te::Scalar::of_real(DType::F32, real));
  }
  const auto add_map = [&](const std::vector<te::Scalar>& values, DType type, const auto& convert) {
    const Dim count = std::ssize(values);
    const te::Expr body = convert(te::load(0, type, {te::var(0)}));
    cases.push_back({{{te::dense_operand(type, {count})},
                      te::dense_operand(body.type(), {count}),
                      {{count}, {{{0}, {}, te::Reducer::None, body}}}},
                     {bytes_of(values)}});
  };
  const auto rounded = [&](const te::Expr& each) { return te::cast(half, each); };
  const auto through_bits = [&](const te::Expr& each) {
    return wide(te::reinterpret(half, te::reinterpret(DType::U16, rounded(each))));
  };
  add_map(patterns, half, wide);
  add_map(floats, DType::F32, rounded);
  add_map(floats, DType::F32, through_bits);
  // NaNs that have only low bits set, and those that would carry into the sign.
  std::vector<te::Scalar> nans;
  for (const int64_t bits : {0x7f800001L, 0xff800001L, 0x7fffffffL, 0xffffffffL})
    nans.push_back(te::Scalar::of_integer(DType::U32, bits));
  add_map(nans, DType::F32, rounded);
  return cases;
}

inline std::vector<ScalarCase> scalar_cases(DType type) {
  using enum te::Op;
  using Ops = std::vector<te::Op>;
  const te::Expr x = te::load(0, type, {te::var(0)});
  const te::Expr y = te::load(1, type, {te::var(1)});
  std::vector<te::Expr> bodies{select(x < y, x, y), guard(x <= y, y, x), equal(x, y)};
  const auto add = [&](const Ops& binary, const Ops& unary) {
    for (const te::Op op : binary) bodies.push_back(te::apply(op, {x, y}));
    for (const te::Op op : unary) bodies.push_back(te::apply(op, {y}));
  };
  if (type == DType::Bool) {
    add({And, Or, Min, Max}, {Not});
  } else {
    add({Add, Sub, Mul, Div, Min, Max}, {Neg, Abs});
    is_float(type) ? add({}, {Sqrt, Floor, Ceil, Round})
                   : add({FloorDiv, Mod, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight}, {});
    bodies.push_back(min(max(y, te::constant(type, 0)), te::constant(type, 6)));
  }
  if (type == DType::F32) add({}, {Exp, Log, Erf, Tanh, Sigmoid});
  for (const DType to : kAllTypes) {
    bodies.push_back(te::cast(to, y));
    if (to != type && size_of(to) == size_of(type) && to != DType::Bool && type != DType::Bool)
      bodies.push_back(te::reinterpret(to, y));
  }

  std::vector<ScalarCase> cases;
  for (const te::Expr& body : bodies) cases.push_back(over_all_pairs(type, body));
  return cases;
}

}  // namespace sureshot::test
