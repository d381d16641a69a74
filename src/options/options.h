#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "support/dim.h"

namespace sureshot {

enum class Goal : uint8_t { Speed, Memory };

/// All that a user can ask of a compile, as it was asked. The command, the package and the worker each make
/// one, and the importers and the driver read it. A session's cache hashes it whole.
struct CompileOptions {
  /// A name, a file, or several with commas between them.
  std::string target = "host";
  std::map<std::string, std::vector<Interval>> shapes;  ///< by input name
  std::map<std::string, Interval> dims;                 ///< by symbol name
  std::map<std::string, std::string> values;            ///< by input name, as in support/literal.h
  std::vector<std::string> outputs;                     ///< in place of the model's own
  Goal optimize = Goal::Speed;
  std::string precision = "fp32";  ///< the least that is allowed: one of `kPrecisions`
  std::string predictor;           ///< a file; empty for the shipped one
  std::string optimizer;           ///< "sa" or "ga"; empty for the usual search
  int64_t trials = 0;              ///< picks to time for each kernel
  std::string dump;                ///< a folder; empty for no dumps
  /// Keeps layers at their own sizes: none is trimmed, moved, cut into strips or given another algorithm.
  bool as_written = false;
  bool untimed = false;  ///< on a GPU, allows code that no GPU has timed yet
  /// The inputs that outputs feed, by the outputs' names. A `*` stands for the same text on both sides.
  std::map<std::string, std::string> state;
  std::string last_row;  ///< an output of which only the last position is wanted; empty for none
  int64_t cores = 0;     ///< of the CPU that will run it; 0 leaves that to the target

  bool operator==(const CompileOptions&) const = default;
};

/// Each field under its name in JSON, which is also its keyword. The build fails if one is missing.
inline constexpr std::tuple kOptionFields{
    std::pair{"target", &CompileOptions::target},       std::pair{"shapes", &CompileOptions::shapes},
    std::pair{"dims", &CompileOptions::dims},           std::pair{"values", &CompileOptions::values},
    std::pair{"outputs", &CompileOptions::outputs},     std::pair{"optimize", &CompileOptions::optimize},
    std::pair{"precision", &CompileOptions::precision}, std::pair{"predictor", &CompileOptions::predictor},
    std::pair{"optimizer", &CompileOptions::optimizer}, std::pair{"trials", &CompileOptions::trials},
    std::pair{"dump", &CompileOptions::dump},           std::pair{"as_written", &CompileOptions::as_written},
    std::pair{"untimed", &CompileOptions::untimed},     std::pair{"state", &CompileOptions::state},
    std::pair{"last_row", &CompileOptions::last_row},   std::pair{"cores", &CompileOptions::cores},
};

inline constexpr std::array<std::string_view, 2> kGoals{"speed", "memory"};  ///< in the order of `Goal`
inline constexpr auto kPrecisions = std::to_array<std::string_view>({"fp32", "tf32", "fp16", "bf16", "int8"});

Goal goal_named(std::string_view name);

/// One line of ASCII with every field, the same for equal options. Paths and names need not be UTF-8, so each
/// byte of a string is written as the character of that number, as in Latin-1.
std::string to_json_text(const CompileOptions& options);

/// A field that is left out has its default. Refuses unknown fields, and values that a field cannot take.
CompileOptions parse_options(std::string_view text);

}  // namespace sureshot
