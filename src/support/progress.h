#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace sureshot {

/// Told, on the thread that works, how far a stage has come. `total` is 0 if that is not known. It may throw,
/// to end the work.
using Watcher = std::function<void(std::string_view stage, size_t done, size_t total)>;

/// While it lives, this thread's progress goes to the watcher, which may be empty.
class Watching {
 public:
  explicit Watching(Watcher watcher);
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching();

 private:
  friend void begin_stage(const char* name);
  friend void report_progress(size_t done, size_t total);
  friend void checkpoint();

  Watcher watcher_;
  Watching* outer_;
  const char* stage_ = "";
  size_t done_ = 0;
  size_t total_ = 0;
};

void begin_stage(const char* name);
void report_progress(size_t done = 0, size_t total = 0);
/// Tells the watcher the same again, so that it can end long work. It is cheap.
void checkpoint();

}  // namespace sureshot
