#include "tuner/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

namespace sureshot::tuner {

constexpr std::chrono::seconds kPatience(20);  // with a holder that has been suspended, say

// Not in TMPDIR, which processes need not share. Where the file cannot be opened, timing goes on without it.
MachineLock::MachineLock()
    : file_(
          open("/tmp/sureshot-timing.lock", O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644)) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (file_ >= 0 && flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

MachineLock::~MachineLock() {
  if (file_ >= 0) close(file_);
}

}  // namespace sureshot::tuner
