#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/picker.h"
#include "pipeline/pipeline.h"
#include "pipeline/repertoire.h"
#include "target/target.h"

namespace sureshot {

/// The schedules of a flattened kernel: a space for each of the target's sketches that can run it, the oldest
/// first.
std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Target& target);

/// The space of the sketch with this name if it is among those, and else the first.
std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target, std::string_view sketch = {});

/// One of a pipeline's distinct kernels, with the schedule that it has been given.
struct Choice {
  std::string name;
  std::vector<std::string> nodes;  ///< of its first launch
  std::unique_ptr<Space> space;
  std::optional<int> overwrites;  ///< as its launches do
  std::vector<Pick> ranked;
  Pick pick;
  Lowered lowered;
  int first_symbol = 0;  ///< that its code uses

  /// Makes one of the ranked picks the choice.
  void take(size_t rank);
  Schedule schedule() const { return space->schedule_at(pick.point); }
};

/// What one of a kernel's pointers is to point at.
struct Argument {
  Location location;
  std::optional<te::Packing> packing;  ///< of weights; it then holds the offset
  int64_t bytes = 0;                   ///< that the kernel may touch
};

/// By the storage and offset of weights, how they are packed.
using Layouts = std::map<std::pair<int, int64_t>, te::Packing>;

struct Selection {
  std::vector<Choice> choices;
  std::vector<size_t> choice_of_launch;
  Layouts layouts;
  std::string picked_by;
  int64_t measurements = 0;

  const Choice& choice_of(size_t launch) const { return choices[choice_of_launch[launch]]; }
  /// How much further among the model's symbols a launch's own lie than those that its code was written for.
  int symbol_offset_of(const Pipeline& pipeline, size_t launch) const;
  /// A launch's inputs, then its output.
  std::vector<Argument> arguments_of(const Pipeline& pipeline, size_t launch) const;
};

/// For where memory counts: a thread's scratch is a small part of the arena, and weights keep their size.
Limits lean_limits(const Pipeline& pipeline);

/// Picks and lowers each distinct kernel once. Kernels that share weights agree on their layout, which is
/// that in `layouts` if it can be.
Selection select_schedules(const Pipeline& pipeline, const Target& target, Picker& picker, Limits limits = {},
                           Layouts layouts = {}, const Repertoire& repertoire = {});

/// Of each kernel's best pick. The picker must be safe for threads.
std::vector<double> predict_times(const Target& target, Picker& picker, std::span<const te::Kernel> kernels,
                                  const Repertoire& repertoire = {});

}  // namespace sureshot
