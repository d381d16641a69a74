#include "runtime/context.h"

namespace sureshot::runtime {

IdleContexts::~IdleContexts() {
  for (std::atomic<Context*>& slot : slots_) delete slot.load();
}

// Both search from the front, so a lone caller keeps meeting the context that is warm in its cache.
std::unique_ptr<Context> IdleContexts::take() {
  for (std::atomic<Context*>& slot : slots_) {
    if (Context* context = slot.exchange(nullptr)) return std::unique_ptr<Context>(context);
  }
  return nullptr;
}

void IdleContexts::put(std::unique_ptr<Context> context) {
  for (std::atomic<Context*>& slot : slots_) {
    context.reset(slot.exchange(context.release()));  // whatever was there moves down one
    if (!context) return;
  }
}

}  // namespace sureshot::runtime
