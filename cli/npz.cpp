#include "cli/npz.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <new>
#include <optional>

#include "cli/npy.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

/// The bytes are borrowed. What is written to the source goes to a buffer of its own.
Source source_of(std::span<const std::byte> bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), /*freep=*/0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  return {source, zip_source_free};
}

/// Null if the source is no zip file.
Archive open_archive(const Source& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (archive) zip_source_keep(source.get());  // the archive has taken the caller's reference
  return archive;
}

/// Reads to the end, without trusting the size that the archive states. Returns nothing if `read` fails,
/// which it reports by a negative count.
template <typename Read>
std::optional<std::vector<std::byte>> read_all(const Read& read) {
  constexpr size_t kChunk = size_t{1} << 20;
  std::vector<std::byte> bytes;
  while (true) {
    const size_t size = bytes.size();
    bytes.resize(size + kChunk);
    const int64_t count = read(&bytes[size], kChunk);
    if (count < 0) return std::nullopt;
    bytes.resize(size + count);
    if (count == 0) return bytes;
  }
}

Array read_entry(const Archive& archive, int64_t index) {
  const Entry entry(zip_fopen_index(archive.get(), index, 0), zip_fclose);
  if (!entry) refuse("{}", zip_strerror(archive.get()));
  const auto bytes = read_all([&](void* data, size_t size) { return zip_fread(entry.get(), data, size); });
  if (!bytes) refuse("{}", zip_file_strerror(entry.get()));
  return decode_npy(*bytes);
}

void add_entry(const Archive& archive, const std::string& name, std::span<const std::byte> bytes) {
  constexpr uint16_t kJanuary1980 = 1 << 5 | 1;  // a fixed date, so that equal results make equal files
  // libzip allows no control characters in a name that is marked as UTF-8.
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  const zip_flags_t encoding = is_ascii ? ZIP_FL_ENC_GUESS : ZIP_FL_ENC_UTF_8;
  const Source source = source_of(bytes);
  const int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), encoding | ZIP_FL_OVERWRITE);
  if (index < 0) refuse("cannot store the array {}: {}", in_quotes(name), zip_strerror(archive.get()));
  zip_source_keep(source.get());
  zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive.get(), index, 0, kJanuary1980, 0);
}

}  // namespace

std::vector<Array> read_npz(const std::string& path) {
  const Bytes file = map_file(path);
  const Archive archive = open_archive(source_of(file.span()), ZIP_RDONLY);
  if (!archive || file.size() == 0) {
    refuse("{}: not an .npz file, or a truncated one; write it with numpy.savez(path, name=array)", path);
  }

  std::vector<Array> arrays;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* entry_name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (entry_name == nullptr) refuse("{}: {}", path, zip_strerror(archive.get()));
    std::string_view name = entry_name;
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    try {
      arrays.push_back(read_entry(archive, index));
    } catch (const UserError& error) {
      refuse("{}: cannot read the array {}: {}", path, in_quotes(name), error.what());
    }
    arrays.back().name = name;
  }
  return arrays;
}

// The archive is made in memory: libzip's own temporary file would outlive a killed process.
void write_npz(const std::string& path, const std::vector<Array>& arrays) {
  const Source memory = source_of({});
  Archive archive = open_archive(memory, ZIP_TRUNCATE);
  if (!archive) throw std::bad_alloc();

  std::vector<std::vector<std::byte>> entries;  // libzip reads them only on closing
  for (const Array& array : arrays) {
    add_entry(archive, array.name + std::string(kSuffix), entries.emplace_back(encode_npy(array)));
  }
  if (zip_close(archive.get()) != 0) refuse("{}: cannot write: {}", path, zip_strerror(archive.get()));
  std::ignore = archive.release();  // closing has freed it

  if (zip_source_open(memory.get()) != 0) refuse("{}: cannot write: there are no arrays", path);
  const auto bytes =
      read_all([&](void* data, size_t size) { return zip_source_read(memory.get(), data, size); });
  zip_source_close(memory.get());
  if (!bytes) bug("an archive in memory cannot be read back");
  write_file(path, *bytes);
}

}  // namespace sureshot::cli
