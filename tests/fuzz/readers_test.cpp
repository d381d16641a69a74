// The quick part of `./dev fuzz`: seeded changes, without a sanitizer or coverage to guide them.

#include "tests/fuzz/readers.h"

#include "artifact/read.h"
#include "support/json.h"
#include "tests/support/files.h"

namespace sureshot::test {
namespace {

std::string sample(const std::string& name) { return read_text(SURESHOT_FORMATS "/" + name); }

std::string manifest(const std::string& name) {
  const std::string file = sample(name);
  const auto artifact = artifact::parse_artifact({nullptr, bytes_of(file)}, artifact::Checks::All);
  return nlohmann::json(artifact.manifest).dump();
}

std::string first_record() {
  const std::string records = sample("records-1.jsonl");
  return records.substr(0, records.find('\n'));
}

void survives(std::string_view name, const std::string& seed, int count) {
  const Reader& reader = reader_named(name);
  ASSERT_TRUE(reader.accepts(seed));
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  int accepted = 0;
  for (int i = 0; i < count; ++i) {
    std::string file = reader.mutate(seed, random);
    if (i % 4 == 0 && !file.empty()) file[random() % file.size()] = static_cast<char>(random());
    ASSERT_NO_THROW(accepted += reader.accepts(file)) << testing::PrintToString(file);
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(0), testing::Lt(count)));
}

TEST(Mutants, OfOnnx) { survives("onnx", sample("model.onnx"), 2000); }
TEST(Mutants, OfGraphDef) { survives("graphdef", sample("model.pb"), 2000); }
TEST(Mutants, UpToAPlan) { survives("plan", sample("model.pb"), 300); }
TEST(Mutants, OfManifests) {
  survives("artifact", manifest("artifact-1-x86-64.sshot"), 1000);
  survives("artifact", manifest("artifact-1-cuda.sshot"), 1000);
  survives("artifact", manifest("artifact-2-cuda.sshot"), 1000);
  survives("artifact", manifest("open-artifact-2-x86-64.sshot"), 200);
  survives("artifact", manifest("state-artifact-2-cuda.sshot"), 1000);
}
TEST(Mutants, OfArrays) { survives("arrays", sample("arrays.npz"), 1000); }
TEST(Mutants, OfRecords) { survives("records", first_record(), 500); }
TEST(Mutants, OfTables) { survives("csv", "id,lower,upper,size\na,0,3,4\nb,1,5,8\nc,3,9,12\n", 500); }

TEST(Findings, AnIntegerInJsonIsWholeAndFits) {
  for (const char* text : {"1.5", "1e30", "2147483648", "-2147483649", "18446744073709551615", "true"})
    EXPECT_THROW(nlohmann::json::parse(text).get<int>(), nlohmann::json::type_error) << text;
  EXPECT_THROW(nlohmann::json(-1).get<uint64_t>(), nlohmann::json::type_error);
  EXPECT_EQ(nlohmann::json(INT64_MIN).get<int64_t>(), INT64_MIN);
  EXPECT_EQ(nlohmann::json(UINT64_MAX).get<uint64_t>(), UINT64_MAX);
}

TEST(Findings, ARecordsKernelKeepsToTheLimits) {
  const auto accepts = [](const char* place, const nlohmann::json& value) {
    nlohmann::json record = nlohmann::json::parse(first_record());
    record["kernel"][nlohmann::json::json_pointer(place)] = value;
    return reader_named("records").accepts(record.dump());
  };
  EXPECT_FALSE(accepts("/stages/0/axes/0", 1000));
  EXPECT_FALSE(accepts("/stages/0/axes/0", -1));
  EXPECT_FALSE(accepts("/extents/-", INT64_MIN));
  EXPECT_FALSE(accepts("/extents/-", 0));
  EXPECT_FALSE(accepts("/stages/-", nlohmann::json::parse(first_record())["kernel"]["stages"][0]));
  EXPECT_FALSE(accepts("/inputs/0/strides/0", int64_t{1} << 40));

  EXPECT_FALSE(accepts("/stages/0/body/8/2", INT64_MIN));  // a factor of an index

  const auto table = R"([["var", "int64", 2], ["const", "float32", "1"], ["table", "float32", 0, 1],
                         ["mul", "float32", 2, 1]])"_json;  // of one entry
  EXPECT_NO_THROW(accepts("/stages/0/body", table));

  nlohmann::json deep{{"const", "float32", "1"}};
  for (int i = 0; i < 100'000; ++i) deep.push_back({"neg", "float32", i});
  EXPECT_FALSE(accepts("/stages/0/body", deep));
}

}  // namespace
}  // namespace sureshot::test
