#include <gmock/gmock.h>

#include <numeric>

#include "loop/grid.h"
#include "loop/invariants.h"
#include "loop/long_sum.h"
#include "loop/redirect.h"
#include "loop/uses.h"
#include "tests/loop/machine.h"

namespace sureshot::loop {
namespace {

using Numbers = std::vector<double>;
using testing::ElementsAre;

constexpr int64_t kMost = 20;
const Dim kLength = Dim::symbol("length", {0, kMost}, 0);

/// With one input, and a float32 output.
te::Kernel kernel_of(int64_t input, int64_t output) {
  return {{te::dense_operand(DType::F32, {input})}, te::dense_operand(DType::F32, {output})};
}

Expr real(const Expr& index) { return te::cast(DType::F32, index); }

void add_to_output(Writer& writer, const Expr& at, const Expr& amount = 1) {
  writer.store(writer.output(), at, writer.output()[at] + real(amount));
}

/// What `add_to_output` leaves, if it meets just the positions from `begin` up to `end`, and each once.
Numbers once_each(int64_t begin, int64_t end, int64_t size = kMost) {
  Numbers visits(size);
  for (int64_t i = begin; i < end; ++i) visits[i] = 1;
  return visits;
}

Function written(const std::function<void(Writer&)>& write, int64_t size = kMost, const Dim& tasks = 1) {
  Writer writer(kernel_of(size, size), tasks);
  write(writer);
  return std::move(writer).finish();
}

/// Writes a walk for each extent as a constant and as a symbol, and gives `check` what both leave.
void for_each_extent(const std::function<void(Writer&, const Dim& extent)>& walk,
                     const std::function<void(int64_t extent, const Numbers& output)>& check) {
  const Function open = written([&](Writer& writer) { walk(writer, kLength); });
  for (int64_t extent = 0; extent <= kMost; ++extent) {
    SCOPED_TRACE(extent);
    check(extent, Machine(written([&](Writer& writer) { walk(writer, extent); })).run());
    check(extent, Machine(open, {extent}).run());
  }
}

void expect_whole_axis(int64_t extent, const Numbers& visits) { EXPECT_EQ(visits, once_each(0, extent)); }

TEST(Writer, LeavesNoTraceOfOneTurnOfNoneOrOfASureCondition) {
  const Function function = written([](Writer& w) {
    w.loop(5, 5, [&](const Expr& i) { add_to_output(w, i); });
    w.loop(0, 9, [&](const Expr& i) { w.store(w.output(), i, w.output()[i]); });
    w.loop(3, 4,
           [&](const Expr& i) { w.when(i < 4, [&] { add_to_output(w, i); }, [&] { add_to_output(w, 0); }); });
  });
  ASSERT_EQ(function.body.size(), 1);
  EXPECT_TRUE(std::holds_alternative<Store>(function.body[0]));
  EXPECT_EQ(Machine(function).run(), once_each(3, 4));
}

TEST(Writer, KeepsTheTestOfALoopOfOneTurnAtMost) {
  for_each_extent(
      [](Writer& w, const Dim& extent) {
        w.loop(kMost - 1, extent, [&](const Expr& i) { add_to_output(w, i); });
      },
      [](int64_t extent, const Numbers& visits) { EXPECT_EQ(visits, once_each(kMost - 1, extent)); });
}

TEST(Writer, HoistsDivisionsAndDropsThoseThatNothingReads) {
  const auto write = [](Writer& w) {
    const Expr row = w.hoist(floor_div(Writer::task(), 2) * 3);
    w.hoist(mod(w.let("unread", Writer::task() * 5), 3));
    w.loop(0, 3, [&](const Expr& i) { add_to_output(w, row + i, Writer::task()); });
  };
  const Function function = written(write, 6, 4);
  ASSERT_EQ(function.body.size(), 2);
  EXPECT_TRUE(std::holds_alternative<Let>(function.body[0]));
  EXPECT_EQ(Machine(function).run(), (Numbers{0 + 1, 0 + 1, 0 + 1, 2 + 3, 2 + 3, 2 + 3}));
}

TEST(Writer, TurnsATableIntoChoices) {
  const auto write = [](Writer& w) {
    const auto entry = [](double value) { return te::constant(DType::F32, value); };
    w.loop(0, 3,
           [&](const Expr& i) { w.store(w.output(), i, te::table(i, {entry(7), entry(-2), entry(4)})); });
  };
  const Function function = written(write, 3);
  EXPECT_EQ(std::get<Store>(std::get<For>(function.body.at(0)).body.at(0)).value.op(), te::Op::Select);
  EXPECT_EQ(Machine(function).run(), (Numbers{7, -2, 4}));
}

TEST(Writer, GivesScratchWholeCacheLinesAndUsesThemAgain) {
  const Function function = written([](Writer& w) {
    w.scratch(DType::F32, 17);
    w.scratch(DType::U8, 1);
    w.reuse_scratch();
    w.scratch(DType::F64, 8);
  });
  EXPECT_EQ(function.buffers.at(3).offset, 128);
  EXPECT_EQ(function.buffers.at(4).offset, 0);
  EXPECT_EQ(function.scratch_bytes, 192);
}

TEST(Split, MeetsEachValueOnceWhateverIsLeftOver) {
  for (const Rest rest : {Rest::Masked, Rest::Singly}) {
    for (const int64_t size : {1, 4, 6, 32}) {
      const auto walk = [&](Writer& w, const Dim& extent) {
        split(w, extent, size, rest, [&](const Piece& piece) {
          vectorize(w, piece, 4, [&](const Expr& i) { add_to_output(w, piece.start + i); });
        });
      };
      for_each_extent(walk, expect_whole_axis);
    }
  }
}

TEST(Split, RunsOnlyThePiecesAskedForAcrossItsCuts) {
  const auto walk = [](Writer& w, const Dim& extent) {
    const auto number = [&](const Piece& piece) {
      vectorize(w, piece, 2, [&](const Expr& i) { add_to_output(w, piece.start + i, piece.number); });
    };
    split(w, extent, 3, {1, 5}, Rest::Singly, number, std::vector<int64_t>{2, 4});
  };
  for_each_extent(walk, [](int64_t extent, const Numbers& numbers) {
    for (int64_t i = 0; i < kMost; ++i) EXPECT_EQ(numbers[i], i < extent && i < 15 ? i / 3 : 0) << i;
  });
}

TEST(Split, AVectorLoopCoversItsAxis) {
  for_each_extent(
      [](Writer& w, const Dim& extent) {
        vector_loop(w, extent, 8, [&](const Expr& i) { add_to_output(w, i); });
      },
      expect_whole_axis);
}

TEST(Invariants, LeaveAnAddressOnlyWhatItsLoopChanges) {
  const auto write = [](Writer& w) {
    w.loop(0, 3, [&](const Expr& row) {
      const Expr line = w.let("line", mod(row + Writer::task(), 3));
      w.loop(0, kLength,
             [&](const Expr& i) { add_to_output(w, (Writer::task() * 3 + line) * kLength + i + 1, row); });
    });
  };
  const Function plain = written(write, 6 * kMost + 1, 2);
  const Function hoisted = hoist_invariants(plain);
  verify(hoisted);
  const Block& inner = std::get<For>(std::get<For>(hoisted.body.back()).body.back()).body;
  EXPECT_FALSE(std::get<Store>(inner.at(0)).index.has_symbols());
  for (const int64_t length : {0, 1, 7})
    EXPECT_EQ(Machine(hoisted, {length}).run(), Machine(plain, {length}).run());
}

/// Each task adds its own number, counted from 1, to the points of its box.
Numbers owners_in(const Grid& grid, const Shape& shape) {
  const auto write = [&](Writer& w) {
    nest(w, grid.ranges(w, Writer::task()),
         [&](const te::Indices& at) { add_to_output(w, te::flat_index(at, shape), Writer::task() + 1); });
  };
  return Machine(written(write, element_count(shape).most(), grid.tasks())).run();
}

TEST(Grid, CutsOneAxisEvenlyAndOnTheGranule) {
  const Grid rows({}, {5, 2}, 6);
  EXPECT_EQ(owners_in(rows, {5, 2}), (Numbers{1, 1, 1, 1, 1, 1, 2, 2, 2, 2}));
  EXPECT_EQ(rows.points_in_box(), 6);
  EXPECT_EQ(rows.points_in_last_box(), 4);

  const Grid columns({}, {2, 6}, 3, 4);
  EXPECT_EQ(owners_in(columns, {2, 6}), (Numbers{1, 1, 1, 1, 2, 2, 3, 3, 3, 3, 4, 4}));
  EXPECT_EQ(columns.count(), 4);
}

TEST(Grid, GivesEachPointOneOwnerAtEverySize) {
  for (const Shape& shape : {Shape{kLength, 3}, Shape{2, kLength}, Shape{kLength, kLength}}) {
    for (const int64_t points : {1, 7, 50}) {
      const Grid grid({}, shape, points, 4);
      const auto write = [&](Writer& w) {
        nest(w, grid.ranges(w, Writer::task()),
             [&](const te::Indices& at) { add_to_output(w, te::flat_index(at, shape)); });
      };
      const Dim count = element_count(shape);
      const Function function = written(write, count.most(), grid.tasks());
      for (const int64_t length : {0, 1, 2, 5, 9, 16, 19, 20}) {
        EXPECT_EQ(Machine(function, {length}).run(), once_each(0, count.evaluate({&length, 1}), count.most()))
            << to_string(shape) << " in boxes of " << points << " at " << length;
      }
    }
  }
}

/// Sums a matrix in float32, in blocks.
double sum_of(const Numbers& terms, int64_t rows, int64_t block) {
  const int64_t columns = std::ssize(terms) / rows;
  Writer w(kernel_of(std::ssize(terms), 1), 1);
  const Array total = w.registers(DType::F32, 1);
  LongSum sum(w, total, std::vector<LongSum::Level>{{rows}, {columns}}, block);
  sum.write(
      [](const Writer::Body& body) { body(0); },
      [&] {
        sum.nest(std::vector<Range>{{0, rows}, {0, columns}}, [&](const te::Indices& row, const Range& part) {
          w.loop(part.begin, part.end,
                 [&](const Expr& i) { w.store(total, 0, total[0] + w.input(0)[row[0] * columns + i]); });
        });
      });
  w.store(w.output(), 0, total[0]);
  return Machine(std::move(w).finish()).run({terms})[0];
}

TEST(LongSum, TakesEachTermOnceWhereverItCuts) {
  Numbers terms(7 * 11);
  std::iota(terms.begin(), terms.end(), 1);
  for (const int64_t block : {1, 4, 11, 25, 77}) EXPECT_EQ(sum_of(terms, 7, block), 77 * 78 / 2) << block;
}

TEST(LongSum, DoesNotDriftWhereOneTotalWould) {
  const Numbers terms(20'000, 0.1F);
  const double exact = 20'000 * terms[0];
  EXPECT_GT(std::abs(sum_of(terms, 2, INT64_MAX) / exact - 1), 1e-5);
  EXPECT_LT(std::abs(sum_of(terms, 2, kPlainBlock) / exact - 1), 2e-6);
}

TEST(LongSum, CutsOnlySumsOfFloats) {
  const Expr x = te::load(0, DType::F32, {0});
  EXPECT_EQ(block_for(te::Reducer::Sum, x * te::load(1, DType::F32, {0})), kProductBlock);
  EXPECT_EQ(block_for(te::Reducer::Sum, x * x), kPlainBlock);
  EXPECT_EQ(block_for(te::Reducer::Max, x), INT64_MAX);
  EXPECT_EQ(block_for(te::Reducer::Sum, te::cast(DType::I32, x)), INT64_MAX);
}

Function doubling(int64_t size) {
  const auto write = [&](Writer& w) {
    vector_loop(w, size, 4, [&](const Expr& i) { w.store(w.output(), i, w.input(0)[i] * real(2)); });
  };
  return written(write, size);
}

TEST(Redirect, ReadsAnInputWhereTheOutputLies) {
  Function function = doubling(5);
  EXPECT_THAT(buffers_in(function), ElementsAre(0, 1));
  load_from_output(function, 0);
  EXPECT_THAT(buffers_in(function), ElementsAre(1));
  EXPECT_EQ(Machine(function).run({{}, {1, 2, 3, 4, 5}}), (Numbers{2, 4, 6, 8, 10}));
}

TEST(Redirect, FindsEachElementInItsPanel) {
  Function function = doubling(6);
  load_from_packed(function, 0,
                   {.columns = {3, 1}, .width = 2, .depth = {{2, 3}}});  // of [[1, 2, 3], [4, 5, 6]]
  EXPECT_EQ(function.buffers[0].elements, 8);
  EXPECT_EQ(Machine(function).run({{1, 2, 4, 5, 3, 0, 6, 0}}), (Numbers{2, 4, 6, 8, 10, 12}));
}

TEST(Uses, AreFoundInsideLoopsAndBranches) {
  const auto nested = [](const std::function<void(Writer&, const Expr&)>& body) {
    return written(
        [&](Writer& w) { w.loop(0, 9, [&](const Expr& i) { w.when(i < 4, [] {}, [&] { body(w, i); }); }); });
  };
  const Function waits = nested([](Writer& w, const Expr&) { w.call(Intrinsic::Barrier); });
  const Function checks = nested([](Writer& w, const Expr& i) {
    add_to_output(w, te::checked(te::cast(DType::I64, w.input(0)[i]), 9));
  });
  EXPECT_TRUE(has_barriers(waits));
  EXPECT_FALSE(has_barriers(checks));
  EXPECT_TRUE(checks_indices(checks));
  EXPECT_FALSE(checks_indices(waits));
}

TEST(Uses, ListASymbolBeforeTheFormulasThatHoldIt) {
  const Dim third = floor_div(kLength, 3);
  const Function function{.body = {Store{0, third, 0}, Store{0, kLength, 0}}};
  EXPECT_TRUE(symbols_in(function) == (std::vector<Expr>{kLength, third}));
}

TEST(Verifier, NamesWhatIsWrong) {
  const auto verifying = [](const Block& body) {
    return [=] {
      verify({.buffers = {{.type = DType::I64, .elements = 4}, {Buffer::Place::Registers, DType::I64, 4}},
              .body = body,
              .ranges = {{2, {0, 3}}}});
    };
  };
  const auto fails = [](const char* text) {
    return testing::ThrowsMessage<dmlc::Error>(testing::HasSubstr(text));
  };
  const Expr i = te::var(2);
  EXPECT_NO_THROW(verifying({For{2, 0, 4, {Store{0, i, i}, Store{1, i, i}}, true}})());
  EXPECT_THAT(verifying({For{2, 0, 4, {}}, Store{0, i, 0}}), fails("i2 is not in scope"));
  EXPECT_THAT(verifying({Let{2, 0}, For{2, 0, 4, {}}}), fails("i2 is bound twice"));
  EXPECT_THAT(verifying({Vector{2, 4, {Fence{}}}}), fails("only stores"));
  EXPECT_THAT(verifying({Store{0, 0, te::read(0, DType::I64, {})}}), fails("a stage is read"));
  EXPECT_THAT(verifying({Store{0, 0, real(1)}}), fails("buffer.type"));
  EXPECT_THAT(verifying({For{2, 0, 4, {Store{1, i, i}}}}), fails("unrolled"));
  EXPECT_THAT(verifying({Vector{2, 4, {Store{1, i + 1, i}}}}), fails("buffer.elements"));
}

}  // namespace
}  // namespace sureshot::loop
