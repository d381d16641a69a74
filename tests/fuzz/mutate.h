// Changes that keep a file's structure, so that they reach what lies behind its parser.
#pragma once

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

namespace sureshot::test {

inline int64_t awkward_number(std::mt19937& random) {
  constexpr auto kEdges = std::to_array<int64_t>(
      {INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN, 1L << 32, 1L << 62, 1L << 40, 65536, 1000});
  return random() % 3 == 0 ? kEdges[random() % kEdges.size()] : static_cast<int64_t>(random() % 12) - 2;
}

/// Replaces one run of digits.
inline std::string mutate_numeral(std::string_view text, std::mt19937& random) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t first = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (first == std::string_view::npos) return {};
  const size_t end = std::min(text.find_first_not_of(kDigits, first), text.size());
  return std::string(text).replace(first, end - first, std::to_string(awkward_number(random)));
}

/// Each with its key. None, if the bytes are no message.
inline std::vector<std::string> fields_of(std::string_view bytes) {
  std::vector<std::string> fields;
  try {
    for (protozero::pbf_reader message(bytes.data(), bytes.size()); message.length() > 0;) {
      const char* start = message.data().data();
      message.next();
      message.skip();
      fields.emplace_back(start, message.data().data());
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

/// Drops, repeats or moves a field, or changes a number, at any depth.
inline std::string mutate_protobuf(std::string_view bytes, std::mt19937& random) {
  std::vector<std::string> fields = fields_of(bytes);
  if (fields.empty()) {  // a name, or a tensor's data
    std::string data(bytes);
    const size_t width = data.size() % 8 == 0 ? 8 : data.size() % 4 == 0 ? 4 : 1;
    const int64_t number = awkward_number(random);
    if (!data.empty())
      data.replace(random() % data.size() / width * width, width, reinterpret_cast<const char*>(&number),
                   width);
    return data;
  }

  // A long field is likelier, as it has more to change.
  std::vector<double> weights;
  for (const std::string& field : fields)
    weights.push_back(static_cast<double>(std::min<size_t>(field.size(), 200)));
  std::string& field = fields[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random)];
  const std::string old = std::exchange(field, "");
  protozero::pbf_reader reader(old);
  protozero::pbf_writer writer(field);
  reader.next();
  if (const auto choice = random() % 24; choice < 3) {
    if (choice > 0) fields[random() % fields.size()] += old;
    if (choice > 1) field += old;
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    const uint32_t tag = reader.tag();
    writer.add_bytes(tag, mutate_protobuf(reader.get_bytes(), random));
  } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    writer.add_int64(reader.tag(), awkward_number(random));
  } else {
    writer.add_float(reader.tag(),
                     static_cast<float>(awkward_number(random)) / static_cast<float>(random() % 3));
  }

  std::string mutant;
  for (const std::string& each : fields) mutant += each;
  return mutant;
}

}  // namespace sureshot::test
