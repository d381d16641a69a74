#include "export/object_file.h"

#include <elf.h>

#include <array>
#include <cstring>

#include "support/arithmetic.h"

namespace sureshot::project {
namespace {

/// Returns where the bytes begin.
size_t append(std::string& file, std::span<const std::byte> bytes) {
  const size_t start = round_up(std::ssize(file), 8);
  file.resize(start);
  file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return start;
}

}  // namespace

std::string object_file(std::span<const std::byte> code, Architecture architecture,
                        const std::string& symbol) {
  enum Section : uint8_t { Text = 1, Stack, Symbols, Names, Count };
  std::string names(1, '\0');
  const auto name = [&](const std::string& text) {
    names += text + '\0';
    return static_cast<Elf64_Word>(names.size() - text.size() - 1);
  };
  const std::array<Elf64_Sym, 2> symbols{
      {{}, {name(symbol), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_HIDDEN, Text, 0, code.size()}}};

  std::array<Elf64_Shdr, Count> sections{};
  sections[Text] = {.sh_name = name(".text"),
                    .sh_type = SHT_PROGBITS,
                    .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                    .sh_addralign = 4096};
  // Without this, a linker makes the whole program's stack executable.
  sections[Stack] = {.sh_name = name(".note.GNU-stack"), .sh_type = SHT_PROGBITS};
  sections[Symbols] = {.sh_name = name(".symtab"),
                       .sh_type = SHT_SYMTAB,
                       .sh_link = Names,
                       .sh_info = 1,
                       .sh_addralign = 8,
                       .sh_entsize = sizeof(Elf64_Sym)};
  sections[Names] = {.sh_name = name(".strtab"), .sh_type = SHT_STRTAB};

  std::string file(sizeof(Elf64_Ehdr), '\0');
  const auto fill = [&](Section section, std::span<const std::byte> bytes) {
    sections[section].sh_offset = append(file, bytes);
    sections[section].sh_size = bytes.size();
  };
  fill(Text, code);
  fill(Stack, {});
  fill(Symbols, std::as_bytes(std::span(symbols)));
  fill(Names, std::as_bytes(std::span(names)));

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = static_cast<Elf64_Half>(architecture == Architecture::X86_64 ? EM_X86_64 : EM_AARCH64),
      .e_version = EV_CURRENT,
      .e_shoff = append(file, std::as_bytes(std::span(sections))),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = Count,
      .e_shstrndx = Names};
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace sureshot::project
