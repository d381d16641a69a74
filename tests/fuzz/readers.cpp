#include "tests/fuzz/readers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "artifact/commands.h"
#include "artifact/device_layout.h"
#include "artifact/header.h"
#include "artifact/read.h"
#include "cli/buffer_table.h"
#include "cli/npy.h"
#include "cli/npz.h"
#include "cli/page.h"
#include "driver/compile.h"
#include "frontend/format.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/outline.h"
#include "frontend/onnx/proto.h"
#include "frontend/tensorflow/import.h"
#include "pipeline/plan_storages.h"
#include "runtime/sizes.h"
#include "support/failure.h"
#include "support/json.h"
#include "tests/common/pickers.h"
#include "tests/fuzz/mutate.h"
#include "toolchain/service.h"

namespace sureshot::test {
namespace {

std::string_view text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string as_file(const Bytes& bytes) {
  static const int file = memfd_create("input", 0);
  CHECK(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == bytes.size());
  return fmt::format("/proc/self/fd/{}", file);
}

/// The file's length chooses the options, so the fuzzer varies those too. Named dimensions stay open, or each
/// gets a range.
Graph import_onnx(const Bytes& bytes) {
  frontend::ImportOptions options{.has_file = false};
  if (bytes.size() % 5 < 3) return onnx::import_model(bytes, "model", options);
  for (const onnx::ValueInfoProto& input : onnx::parse_model(bytes).graph.inputs) {
    for (const auto& [value, symbol] : input.shape.value_or(std::vector<frontend::Dimension>())) {
      if (!value && !symbol.empty())
        options.dims[std::string(symbol)] = Interval{bytes.size() % 3 == 0 ? 0 : 8, 40};
    }
  }
  return onnx::import_model(bytes, "model", options);
}

void read_onnx(const Bytes& bytes) {
  frontend::format_of(bytes);
  onnx::outline_of(bytes);
  verify(import_onnx(bytes));
}

void read_graphdef(const Bytes& bytes) { verify(tensorflow::import_model(bytes, "model", {})); }

class AnyPicker : public Picker {
 public:
  std::vector<Pick> rank(const te::Kernel&, const Space& space) override {
    std::vector<Pick> picks;
    for (const Point& point : space.sample(1, random_))
      picks.push_back({point, space.analyze(point).estimate_us});
    return picks;
  }
  std::string description() const override { return "chance"; }

 private:
  std::mt19937_64 random_{0};  // NOLINT(cert-msc*): a finding must come again
};

void plan(const Bytes& bytes) {
  static const std::array targets{find_target("x86-64-v3"), find_target("cuda:sm_90")};
  BiasedJudge judge;
  CompileJob job{.target = targets[bytes.size() % 2],
                 .options = {.optimize = bytes.size() % 8 < 6 ? Goal::Speed : Goal::Memory},
                 .judge = &judge};
  if (text_of(bytes).find("past.") != std::string_view::npos) job.options.state = {{"present.*", "past.*"}};
  const bool is_onnx = frontend::format_of(bytes) == frontend::Format::Onnx;
  const Pipeline pipeline =
      prepare(is_onnx ? import_onnx(bytes) : tensorflow::import_model(bytes, "model", {}), job).pipeline;
  AnyPicker picker;
  select_schedules(pipeline, job.target, picker);
  plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches);
}

/// Checksums would stop every change, so they are made for it.
Bytes artifact_around(const Bytes& manifest) {
  constexpr size_t kCodeBytes = 1 << 16;
  constexpr std::string_view kKey = "\"weights_bytes\":";
  const std::string_view text = text_of(manifest);
  uint16_t weights = 0;
  if (const size_t key = text.rfind(kKey); key != std::string_view::npos)
    std::from_chars(text.data() + key + kKey.size(), text.data() + text.size(), weights);

  artifact::Header header;
  std::vector<std::byte> file(3 * kCodeBytes + weights);
  const std::span<const std::byte> kept = manifest.span().first(std::min(manifest.size(), kCodeBytes));
  std::ranges::copy(kept, &file[sizeof header]);
  const auto section = [&](size_t offset, size_t size) {
    return artifact::Section{offset, size, artifact::checksum_of(std::span(file).subspan(offset, size))};
  };
  header.manifest = section(sizeof header, kept.size());
  header.code = section(sizeof header + kept.size(), 3 * kCodeBytes - sizeof header - kept.size());
  header.weights = section(3 * kCodeBytes, weights);
  header.checksum = checksum_of(header);
  std::ranges::copy(bytes_of(header), file.begin());
  return Bytes(std::move(file));
}

void read_artifact(const Bytes& bytes) {
  const artifact::Manifest manifest =
      artifact::parse_artifact(text_of(bytes).starts_with('{') ? artifact_around(bytes) : bytes,
                               artifact::Checks::All)
          .manifest;
  to_json_text(manifest);
  segments_of(manifest);
  cli::page_of("", {}, manifest);
  const runtime::Sizes largest(manifest);
  std::vector<sureshot_tensor> inputs(largest.inputs().begin(), largest.inputs().end());
  std::vector<std::vector<int64_t>> shapes;
  for (sureshot_tensor& input : inputs) {
    std::vector<int64_t>& shape = shapes.emplace_back(input.shape, input.shape + input.rank);
    std::ranges::replace(shape, -1, 64);  // where it is open
    input.shape = shape.data();
  }
  runtime::Sizes(manifest).read_from(inputs);
}

void read_arrays(const Bytes& bytes) {
  if (text_of(bytes).starts_with("PK")) {
    cli::read_npz(as_file(bytes));
  } else {
    cli::decode_npy(bytes.span());
  }
}

/// Python splits a record's line into these parts.
void read_record(const Bytes& bytes) {
  nlohmann::json request;
  try {
    const nlohmann::json record = parse_json(bytes.span());
    const Schedule schedule = record.at("schedule");
    request = {{"kernel", record.at("kernel").dump()},
               {"target", record.at("target").dump()},
               {"sketch", schedule.sketch},
               {"schedules", {schedule}}};
  } catch (const nlohmann::json::exception&) {
    return;
  }
  for (const char* call : {"contains", "features"}) {
    request["call"] = call;
    toolchain::answer(request.dump());
  }
}

void read_csv(const Bytes& bytes) {
  const cli::BufferTable table = cli::read_buffer_table(as_file(bytes));
  format_buffer_table(table, std::vector<int64_t>(table.rows.size()));
  std::vector<memory::Buffer> buffers;
  for (const auto& row : table.rows) {
    const auto first = static_cast<uint8_t>(row.lower);
    buffers.push_back({row.size, first, first + static_cast<uint8_t>(row.upper)});
  }
  memory::plan_arena(buffers, table.alignment, {.search_steps = 10'000});
}

constexpr auto kReaders = std::to_array<Reader>({{"onnx", read_onnx, mutate_protobuf},
                                                 {"graphdef", read_graphdef, mutate_protobuf},
                                                 {"plan", plan, mutate_protobuf},
                                                 {"artifact", read_artifact, mutate_numeral},
                                                 {"arrays", read_arrays, mutate_numeral},
                                                 {"records", read_record, mutate_numeral},
                                                 {"csv", read_csv, mutate_numeral}});

}  // namespace

const Reader& reader_named(std::string_view name) {
  const auto* found = std::ranges::find(kReaders, name, &Reader::name);
  CHECK(found != kReaders.end()) << "there is no reader " << name;
  return *found;
}

bool Reader::accepts(std::string_view file) const {
  try {
    read({nullptr, std::as_bytes(std::span(file))});
    return true;
  } catch (const UserError&) {
    return false;
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::OutOfMemory) throw;
    return false;  // a size past the limit
  }
}

}  // namespace sureshot::test
