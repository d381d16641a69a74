#include "options/options.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace sureshot {
namespace {

using testing::HasSubstr;

std::string every_byte() {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  return bytes;
}

// One for each type of field, so that a new field of such a type is tested as it is.
void change(std::string& text) { text = text == "fp32" ? "fp16" : every_byte(); }
void change(bool& flag) { flag = !flag; }
void change(int64_t& number) { number = INT64_MAX; }
void change(Goal& goal) { goal = Goal::Memory; }
void change(Interval& range) { range = {3, INT64_MAX}; }
template <typename T>
void change(std::vector<T>& values) {
  change(values.emplace_back());
  values.emplace_back();
}
template <typename T>
void change(std::map<std::string, T>& values) {
  change(values[every_byte()]);
  values[""] = {};
}

TEST(Options, SurviveJsonWhole) {
  CompileOptions options;
  const auto change_and_check = [&](const auto& field) {
    SCOPED_TRACE(field.first);
    const std::string before = to_json_text(options);
    change(options.*field.second);
    const std::string text = to_json_text(options);
    EXPECT_NE(text, before);
    EXPECT_THAT(text, testing::Each(testing::AllOf(testing::Ge(' '), testing::Le('~'))));
    EXPECT_TRUE(parse_options(text) == options);
  };
  std::apply([&](const auto&... fields) { (change_and_check(fields), ...); }, kOptionFields);
}

TEST(Options, ThatAreLeftOutHaveTheirDefaults) {
  EXPECT_TRUE(parse_options("{}") == CompileOptions());
  EXPECT_TRUE(parse_options(R"({"dims": {"\u00c3\u00a9": [1, 8]}})") ==
              (CompileOptions{.dims = {{"é", {1, 8}}}}));
}

TEST(Options, AreRefusedByName) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {R"({"optimise": "speed"})", R"(there is no option "optimise")"},
           {R"({"optimize": "size"})", R"(--optimize takes speed or memory, not "size")"},
           {R"({"precision": "fp8"})", "--precision takes fp32, "},
           {R"({"trials": 1.5})", "the option trials has a value of the wrong kind"},
           {R"({"dims": {"n": [9, 1]}})", "[9,1] is not a range"},
           {R"({"dump": "\u0100"})", "must stand for one byte"}}) {
    const std::string& given = text;
    EXPECT_THAT([&] { parse_options(given); }, testing::ThrowsMessage<UserError>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace sureshot
