#include "artifact/read.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "artifact/header.h"
#include "support/error.h"
#include "support/json.h"
#include "support/lookalikes.h"
#include "support/mapped_file.h"

namespace sureshot::artifact {
namespace {

[[noreturn]] void refuse_damaged(std::string_view finding) {
  refuse("the file is damaged ({}); copy or compile it again", finding);
}

[[noreturn]] void refuse_truncated(uint64_t size, uint64_t needed) {
  refuse("the file is truncated ({} bytes of {}); copy or compile it again", size, needed);
}

Header read_header(const Bytes& file) {
  if (file.size() == 0) refuse("the file is empty");
  if (std::memcmp(file.data(), kMagic.data(), std::min(file.size(), kMagic.size())) != 0) {
    refuse_lookalike(file);
    refuse("not a Sureshot artifact; a model must first be compiled, with `sureshot compile`");
  }
  if (file.size() < sizeof(Header)) refuse_truncated(file.size(), sizeof(Header));

  Header header;
  std::memcpy(&header, file.data(), sizeof(Header));
  // The version comes before the checksum, which a newer format may keep elsewhere.
  if (header.format_version > kFormatVersion) {
    refuse("the file has the newer format {}, and this Sureshot reads up to {}; upgrade it",
           header.format_version, kFormatVersion);
  }
  if (header.checksum != checksum_of(header)) refuse_damaged("its header fails its checksum");
  if (header.convention_version != kConventionVersion) {
    refuse("its code follows calling convention {}, and this Sureshot {}; compile the model again",
           header.convention_version, kConventionVersion);
  }
  return header;
}

/// Every byte of the file is in the header, in a section, or zero.
void check_layout(const Bytes& file, const Header& header) {
  uint64_t end = sizeof(Header);
  for (const Section& section : {header.manifest, header.code, header.weights}) {
    if (section.offset < end || __builtin_add_overflow(section.offset, section.size, &end)) {
      refuse_damaged("its sections overlap");
    }
  }
  if (end > file.size()) refuse_truncated(file.size(), end);
  if (end < file.size()) refuse_damaged("other bytes follow its last section");
  if (header.weights.size > 0 && header.weights.offset % kWeightsAlignment != 0) {
    refuse_damaged("its weights are not aligned");
  }

  end = sizeof(Header);
  for (const Section& section : {header.manifest, header.code, header.weights}) {
    const auto gap = file.span().subspan(end, section.offset - end);
    if (std::ranges::count(gap, std::byte{0}) != std::ssize(gap)) refuse_damaged("its padding is not zero");
    end = section.offset + section.size;
  }
}

Bytes checked_section(const Bytes& file, const Section& section, std::string_view name) {
  Bytes bytes = file.slice(section.offset, section.size);
  if (checksum_of(bytes.span()) != section.checksum) {
    refuse_damaged(fmt::format("the checksum of its {} is wrong", name));
  }
  return bytes;
}

Manifest parse_manifest(const Bytes& text, const Header& header) {
  try {
    auto manifest = parse_json(text.span()).get<Manifest>();
    verify(manifest, static_cast<int64_t>(header.code.size));
    if (stored_weights_bytes(manifest) != header.weights.size) refuse("the weights have another size");
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    refuse("its manifest is invalid: {}", error.what());
  } catch (const UserError& error) {
    refuse("its manifest is invalid: {}", error.what());
  }
}

/// Only a hint, so a kernel that does not know it is no error.
void advise(const Bytes& file, int advice) {
  madvise(const_cast<std::byte*>(file.data()), file.size(), advice);
}

}  // namespace

std::vector<std::span<const std::byte>> Artifact::weights_at(int64_t from, int64_t bytes) const {
  if (!manifest.cuda || manifest.cuda->weight_slices.empty()) return {weights.span().subspan(from, bytes)};
  std::vector<std::span<const std::byte>> parts;
  for (const auto& [offset, size] : manifest.cuda->weight_slices) {
    const int64_t first = std::max<int64_t>(from, 0);
    const int64_t end = std::min(from + bytes, size);
    if (first < end) parts.push_back(weights.span().subspan(offset + first, end - first));
    from -= size;
  }
  return parts;
}

Artifact parse_artifact(const Bytes& file, Checks checks) {
  advise(file, MADV_HUGEPAGE);
  const Header header = read_header(file);
  check_layout(file, header);
  const Bytes manifest_text = checked_section(file, header.manifest, "manifest");
  Artifact artifact{.manifest = parse_manifest(manifest_text, header),
                    .manifest_text = manifest_text,
                    .code = checked_section(file, header.code, "code"),
                    .weights = file.slice(header.weights.offset, header.weights.size),
                    .file = file};
  if (checks == Checks::All) {
    advise(file, MADV_POPULATE_READ);  // one call in place of a fault every few pages
    checked_section(file, header.weights, "weights");
  }
  return artifact;
}

Artifact read_artifact(const std::filesystem::path& path, Checks checks) {
  const Bytes file = map_file(path);
  try {
    return parse_artifact(file, checks);
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

}  // namespace sureshot::artifact
