#include "support/external_data.h"

#include <algorithm>
#include <vector>

namespace sureshot {
namespace {

namespace fs = std::filesystem;

/// The folder of a file, and that of each link and file that it leads to, by their real paths.
std::vector<fs::path> folders_along(fs::path file) {
  constexpr size_t kMostLinks = 40;  // as many as Linux follows
  std::vector<fs::path> folders;
  for (std::error_code error; !error && folders.size() <= kMostLinks;) {
    const fs::path folder = fs::canonical(file.parent_path(), error);
    if (error) break;
    folders.push_back(folder);
    file = folder / fs::read_symlink(file, error);
  }
  return folders;
}

bool is_hex(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// Whether `data` is in the store that the repositories of a Hugging Face cache share, and `folder` holds
/// blobs of the same cache. A snapshot's file leads to the first of these, which may lead to the second:
///
///     <cache>/<repository>/blobs/<hash>
///     <cache>/blobs/<2 hex digits>/<hash>
bool is_shared_blob(const fs::path& data, const fs::path& folder) {
  const std::string prefix = data.parent_path().filename();
  const fs::path store = data.parent_path().parent_path();
  if (store.filename() != "blobs" || prefix.size() != 2 || !is_hex(prefix) || !is_hex(data.filename()))
    return false;
  return folder.parent_path() == store ||
         (folder.filename() == "blobs" && folder.parent_path().parent_path() == store.parent_path());
}

}  // namespace

bool is_beside_model(const fs::path& model, const fs::path& location) {
  const fs::path relative = location.lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") return false;
  std::error_code error;
  const fs::path file = fs::absolute(model, error);
  const fs::path data = fs::canonical(file.parent_path() / relative, error);
  // Links can lead to a file whose real path is too long to be found.
  if (error) return !fs::exists(file.parent_path() / relative, error);
  return std::ranges::any_of(folders_along(file), [&](const fs::path& folder) {
    return std::ranges::mismatch(folder, data).in1 == folder.end() || is_shared_blob(data, folder);
  });
}

}  // namespace sureshot
