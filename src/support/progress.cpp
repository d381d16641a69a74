#include "support/progress.h"

#include <utility>

namespace sureshot {
namespace {

thread_local Watching* innermost = nullptr;

}  // namespace

Watching::Watching(Watcher watcher) : watcher_(std::move(watcher)), outer_(std::exchange(innermost, this)) {}
Watching::~Watching() { innermost = outer_; }

void begin_stage(const char* name) {
  if (innermost != nullptr) innermost->stage_ = name;
  report_progress();
}

void report_progress(size_t done, size_t total) {
  if (innermost == nullptr) return;
  innermost->done_ = done;
  innermost->total_ = total;
  checkpoint();
}

void checkpoint() {
  if (innermost != nullptr && innermost->watcher_)
    innermost->watcher_(innermost->stage_, innermost->done_, innermost->total_);
}

}  // namespace sureshot
