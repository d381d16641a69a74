#include "support/temporary_folder.h"

#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace sureshot {

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::error_code error;
  const std::filesystem::path place = parent.empty() ? std::filesystem::temp_directory_path(error) : parent;
  if (error) refuse("there is no folder for temporary files: {}; check TMPDIR", error.message());
  std::string pattern = place / "sureshot-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    refuse("{}: cannot make a folder there: {}", place.string(), std::strerror(errno));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace sureshot
