#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/picker.h"
#include "passes/pipeline.h"
#include "target/target.h"

namespace sureshot {

/// A pipeline's distinct kernels, each scheduled and lowered once.
struct Selection {
  struct Choice {
    std::string name;
    Schedule schedule;
    double predicted_us = 0;
    std::map<int, te::Packing> packings;
  };

  std::vector<Choice> choices;
  std::vector<loop::Function> functions;  ///< of each choice
  std::vector<size_t> choice_of_launch;
  std::string picked_by;
};

Selection select_schedules(const Pipeline& pipeline, const Target& target, Picker& picker);

std::string to_string(const Selection& selection);

/// Each function as `print` shows it, under its name.
std::string list_functions(const Selection& selection, const Target& target,
                           const std::function<std::string(const loop::Function&, const Target&)>& print);

}  // namespace sureshot
