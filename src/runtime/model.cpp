#include "runtime/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "runtime/core/cpu_count.h"
#include "runtime/tensors.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

using artifact::Checks;

int choose_threads(int requested) {
  constexpr int kMostThreads = 1024;
  if (requested < 0 || requested > kMostThreads) {
    refuse("the number of threads must be from 1 to {}, not {}", kMostThreads, requested);
  }
  return requested > 0 ? requested : std::min(sureshot_usable_cpus(), kMostThreads);
}

std::string find_obstacle(const Target& target) {
  const std::vector<std::string> missing = missing_on_host(target);
  if (missing.empty()) return "";
  return fmt::format("the model was compiled for {}, and this CPU lacks {}; compile it with --target host",
                     target.name, fmt::join(missing, ", "));
}

[[noreturn]] void refuse_index(const artifact::Kernel& kernel) {
  std::vector<std::string> nodes(kernel.nodes.size());
  std::ranges::transform(kernel.nodes, nodes.begin(), in_quotes);
  refuse("an index is out of range in the kernel {}, which computes the node{} {}; check the inputs' values",
         printable(kernel.name), nodes.size() == 1 ? "" : "s", fmt::join(nodes, ", "));
}

}  // namespace

Model::Model(const std::filesystem::path& path, const sureshot_options& options)
    : threads_(choose_threads(options.threads)),
      artifact_(read_artifact(path, options.skip_weights_checksum ? Checks::AllButWeights : Checks::All)),
      obstacle_(find_obstacle(artifact_.manifest.target)),
      inputs_(describe(artifact_.manifest.inputs)),
      outputs_(describe(artifact_.manifest.outputs)),
      info_(reinterpret_cast<const char*>(artifact_.manifest_text.data()), artifact_.manifest_text.size()) {
  if (!obstacle_.empty()) {
    if (options.allow_foreign_target) return;
    refuse("{}: {}", path.string(), obstacle_);
  }
  code_ = Pages::executable(artifact_.code.span());
  pool_.reset(sureshot_pool_create(threads_));
  if (!pool_) throw std::bad_alloc();
  idle_.put(make_context());
}

std::unique_ptr<Context> Model::make_context() const {
  return std::make_unique<Context>(artifact_, code_, threads_);
}

void Model::run(std::span<const sureshot_tensor> inputs, std::span<const sureshot_tensor> outputs,
                int64_t* nanoseconds) const {
  if (!obstacle_.empty()) refuse("{}", obstacle_);

  std::unique_ptr<Context> owned = idle_.take();
  if (!owned) owned = make_context();
  const auto give_back = [this](Context* context) { idle_.put(std::unique_ptr<Context>(context)); };
  const std::unique_ptr<Context, decltype(give_back)> context(owned.release(), give_back);

  bind_tensors("input", inputs_, inputs, context->inputs());
  bind_tensors("output", outputs_, outputs, context->outputs());
  const int64_t failed = context->run(pool_.get(), nanoseconds);
  if (failed >= 0) refuse_index(artifact_.manifest.kernels[failed]);
}

}  // namespace sureshot::runtime
