#pragma once

#include <bit>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "support/bytes.h"

/// Reads protobuf's wire format in place.
namespace sureshot::frontend::protobuf {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in the file");

using Message = protozero::pbf_reader;
using protozero::pbf_wire_type;

// A field is known by its number and its encoding together, so one that is encoded wrongly is skipped like
// any unknown field. Repeated numbers may come one to a field, or packed into a delimited one.
constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

inline std::string_view text(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

inline size_t count_fields(Message message, uint32_t field) {
  size_t count = 0;
  for (; message.next(field); message.skip()) ++count;
  return count;
}

inline bool is_packed(const Message& message) {
  return message.wire_type() == pbf_wire_type::length_delimited;
}

inline void append(Message& message, std::vector<int64_t>& values) {
  if (!is_packed(message)) return values.push_back(message.get_int64());
  for (const int64_t value : message.get_packed_int64()) values.push_back(value);
}

inline void append(Message& message, std::vector<float>& values) {
  if (!is_packed(message)) return values.push_back(message.get_float());
  for (const float value : message.get_packed_float()) values.push_back(value);
}

/// The field's payload, as a slice of the file.
inline Bytes payload(Message& message, const Bytes& file) {
  const auto slice = [&](const char* start, size_t size) {
    return file.slice(reinterpret_cast<const std::byte*>(start) - file.data(), size);
  };
  if (is_packed(message)) {
    const std::string_view bytes = text(message);
    return slice(bytes.data(), bytes.size());
  }
  const char* start = message.data().data();
  message.skip();
  return slice(start, message.data().data() - start);
}

inline Message message_in(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace sureshot::frontend::protobuf
