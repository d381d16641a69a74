// The wire format: encodings and faults that the onnx package cannot be made to write.

#include <gmock/gmock.h>

#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "frontend/onnx/import.h"
#include "support/error.h"

namespace sureshot::onnx {
namespace {

using protozero::pbf_writer;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

enum DataType : uint8_t { kFloat = 1, kInt8 = 3, kBool = 9 };
enum TensorField : uint8_t { kFloatData = 4, kInt32Data = 5, kRawData = 9 };

template <typename Write>
std::string message(const Write& write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

/// The model y = Identity(w), where `write_data` gives the initializer w its elements.
template <typename Write>
std::string model_with(DataType type, const std::vector<int64_t>& dims, const Write& write_data) {
  const std::string node = message([](pbf_writer& out) {
    out.add_string(1, "w");
    out.add_string(2, "y");
    out.add_string(4, "Identity");
  });
  const std::string tensor = message([&](pbf_writer& out) {
    out.add_packed_int64(1, dims.begin(), dims.end());
    out.add_int32(2, type);
    out.add_string(8, "w");
    write_data(out);
  });
  const std::string graph = message([&](pbf_writer& out) {
    out.add_message(1, node);
    out.add_message(5, tensor);
    out.add_message(12, message([](pbf_writer& output) { output.add_string(1, "y"); }));
  });
  return message([&](pbf_writer& out) {
    out.add_int64(1, 8);
    out.add_message(7, graph);
    out.add_message(8, message([](pbf_writer& opset) { opset.add_int64(2, 17); }));
  });
}

std::string two_floats(const std::vector<int64_t>& dims = {2}, TensorField field = kRawData) {
  const std::vector<float> values = {1.5, -2};
  return model_with(kFloat, dims,
                    [&](pbf_writer& out) { out.add_packed_float(field, values.begin(), values.end()); });
}

Bytes as_bytes(const std::string& text) { return Bytes(std::vector<char>(text.begin(), text.end())); }

Bytes output_of(const Bytes& file) {
  const Graph graph = import_model(file, "m.onnx", {});
  return graph[graph.outputs.at(0).value].constant()->bytes;
}

template <typename T>
std::vector<T> elements_of(const std::string& file) {
  const Bytes bytes = output_of(as_bytes(file));
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

/// The message that refuses the file; empty if it is accepted.
std::string refusal_of(const std::string& file) {
  try {
    import_model(as_bytes(file), "m.onnx", {});
    return {};
  } catch (const UserError& error) {
    return error.what();
  }
}

TEST(OnnxReader, LeavesWeightsInTheFile) {
  for (const TensorField field : {kRawData, kFloatData}) {
    EXPECT_THAT(elements_of<float>(two_floats({2}, field)), ElementsAre(1.5, -2));
    const Bytes file = as_bytes(two_floats({2}, field));
    const Bytes weights = output_of(file);
    EXPECT_TRUE(weights.data() > file.data() && weights.data() < file.data() + file.size());
  }
}

TEST(OnnxReader, ReadsRepeatedFieldsThatAreNotPacked) {
  const std::string floats = model_with(kFloat, {2}, [](pbf_writer& out) {
    for (const float value : {1.5F, -2.0F}) out.add_float(kFloatData, value);
  });
  EXPECT_THAT(elements_of<float>(floats), ElementsAre(1.5, -2));
  const std::string integers = model_with(kInt8, {2}, [](pbf_writer& out) {
    for (const int value : {-128, 127}) out.add_int32(kInt32Data, value);
  });
  EXPECT_THAT(elements_of<int8_t>(integers), ElementsAre(-128, 127));
}

TEST(OnnxReader, MakesEveryTrueOne) {
  const std::string file =
      model_with(kBool, {3}, [](pbf_writer& out) { out.add_bytes(kRawData, "\0\1\xff", 3); });
  EXPECT_THAT(elements_of<uint8_t>(file), ElementsAre(0, 1, 1));
}

TEST(OnnxReader, ChecksShapesAgainstTheData) {
  EXPECT_EQ(
      refusal_of(two_floats({3})),
      R"(m.onnx: node "y" (Identity): initializer "w": float32 [3] takes 12 bytes, but its data has 8)");
  EXPECT_THAT(refusal_of(two_floats({-1, -2})), HasSubstr("negative"));
  // Were it allowed to wrap, this size in bytes would be 8.
  EXPECT_THAT(refusal_of(two_floats({(int64_t{1} << 62) + 2})), HasSubstr("does not fit in 64 bits"));
}

TEST(OnnxReader, TellsEmptyAndForeignFilesApart) {
  EXPECT_EQ(refusal_of(""), "m.onnx: the file is empty");
  EXPECT_EQ(refusal_of("<!DOCTYPE html><html></html>"), "m.onnx: this is not an ONNX model");
}

TEST(OnnxReader, RefusesEveryTruncation) {
  const std::string file = two_floats();
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_THAT(refusal_of(file.substr(0, size)), AllOf(StartsWith("m.onnx: "), HasSubstr("truncated")))
        << size;
  }
}

TEST(OnnxReader, AcceptsOrRefusesDamagedFiles) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string file = two_floats();
    file[random() % file.size()] = static_cast<char>(random());
    EXPECT_NO_THROW(refusal_of(file)) << trial;
  }
}

}  // namespace
}  // namespace sureshot::onnx
