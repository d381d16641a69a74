#include "tuner/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

namespace sureshot::tuner {

// Not in TMPDIR, which processes need not share. Where the file cannot be opened, timing goes on without it.
MachineLock::MachineLock()
    : file_(
          open("/tmp/sureshot-timing.lock", O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644)) {
  while (file_ >= 0 && flock(file_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

MachineLock::~MachineLock() {
  if (file_ >= 0) close(file_);
}

}  // namespace sureshot::tuner
