#include "support/temporary_folder.h"

#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace sureshot {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path place = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  std::string pattern = place / "sureshot-XXXXXX";
  bool is_made = mkdtemp(pattern.data()) != nullptr;
  if (!is_made && errno == EROFS) {  // a container with a read-only root still has shared memory
    pattern = "/dev/shm/sureshot-XXXXXX";
    is_made = mkdtemp(pattern.data()) != nullptr;
  }
  if (!is_made)
    refuse("{}: cannot make a temporary folder there: {}; set TMPDIR to one that is writable", place.string(),
           std::strerror(errno));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace sureshot
