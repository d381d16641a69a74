#pragma once

#include <variant>

#include "schedule/space.h"

namespace sureshot {

/// A space whose sketch reads its knobs by name, as the fields of a struct of its own:
///
///     struct Knobs { int64_t vectors; bool keep; };
///     set_knobs({{"vectors", &Knobs::vectors, {1, 2, 4}}, {"keep", &Knobs::keep, {0, 1}}});
///     const Knobs knobs = read(point);
template <typename Knobs>
class KnobSpace : public Space {
 protected:
  using Space::Space;
  using Field = std::variant<int64_t Knobs::*, bool Knobs::*>;

  struct Row {
    std::string_view name;  ///< as records and artifacts have it
    Field field;
    std::vector<int64_t> values;
  };

  void set_knobs(const std::vector<Row>& rows) {
    std::vector<Knob> knobs;
    for (const auto& [name, field, values] : rows) {
      knobs.push_back({name, values});
      fields_.push_back(field);
    }
    Space::set_knobs(std::move(knobs));
  }

  Knobs read(const Point& point) const {
    Knobs knobs{};
    for (size_t i = 0; i < fields_.size(); ++i)
      std::visit([&]<typename Value>(Value Knobs::* field) { knobs.*field = static_cast<Value>(point[i]); },
                 fields_[i]);
    return knobs;
  }

 private:
  std::vector<Field> fields_;
};

}  // namespace sureshot
