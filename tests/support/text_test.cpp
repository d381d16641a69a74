#include "support/text.h"

#include <gmock/gmock.h>

#include "support/error.h"
#include "support/failure.h"

namespace sureshot {
namespace {

TEST(Text, KeepsEveryScript) { EXPECT_EQ(printable("a/b é 层 😀"), "a/b é 层 😀"); }

TEST(Text, EscapesControlCharacters) {
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable_lines("a\r\nb"), "a\\x0d\nb");
}

TEST(Text, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff"), R"(\xff)");
  EXPECT_EQ(printable("\xe5\xb1"), R"(\xe5\xb1)");
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
}

TEST(Text, DescribesSizes) {
  EXPECT_EQ(describe_bytes(1023), "1023 B");
  EXPECT_EQ(describe_bytes(3 << 19), "1.5 MiB");
  EXPECT_EQ(describe_type("int64", std::vector<int64_t>{1, 128}), "int64 [1, 128]");
}

template <typename Exception>
Failure failure_of(const Exception& exception) {
  try {
    throw exception;
  } catch (...) {
    return current_failure();
  }
}

TEST(Failure, TellsTheUsersMistakesFromOurs) {
  EXPECT_EQ(failure_of(UserError("no")).kind(), Failure::Kind::Refusal);
  EXPECT_STREQ(failure_of(UserError("no\a")).what(), "no\\x07");
  EXPECT_EQ(failure_of(std::bad_alloc()).kind(), Failure::Kind::OutOfMemory);

  const Failure ours = failure_of(std::out_of_range("vector"));
  EXPECT_EQ(ours.kind(), Failure::Kind::Bug);
  EXPECT_THAT(ours.what(), testing::ContainsRegex("a bug in Sureshot.*vector"));
  EXPECT_STREQ(failure_of(ours).what(), ours.what());
}

}  // namespace
}  // namespace sureshot
