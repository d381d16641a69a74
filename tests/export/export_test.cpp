// What is written. Python's tests build such projects and run them.

#include <elf.h>

#include <cstring>

#include "export/forms.h"
#include "export/object_file.h"
#include "export/project.h"
#include "tests/support/files.h"

namespace sureshot::project {
namespace {

using artifact::Space;
using test::IsRefused;
using testing::HasSubstr;

TEST(Forms, DoNotReadAgainWhatWasPutIn) {
  EXPECT_EQ(fill_in("@A@@B@, @A@.", {{"A", "@B@"}, {"B", "b"}}), "@B@b, @B@.");
}

TEST(Forms, SpellTypesAndNamesForC) {
  EXPECT_EQ(c_type(DType::F64), "double");
  EXPECT_EQ(c_type(DType::U8), "uint8_t");
  EXPECT_EQ(c_type(DType::BF16), "uint16_t");
  EXPECT_EQ(c_string("a\"1?\\é\n"), R"("a\0421\077\134\303\251\134x0a")");
}

template <typename T>
T read_at(const std::string& file, size_t offset) {
  T value;
  std::memcpy(&value, file.substr(offset, sizeof value).data(), sizeof value);
  return value;
}

TEST(ObjectFile, LeadsALinkerFromItsSymbolToTheCode) {
  for (const auto& [architecture, machine] :
       {std::pair(Architecture::X86_64, EM_X86_64), {Architecture::AArch64, EM_AARCH64}}) {
    const std::string file = object_file(test::bytes_of("odd length."), architecture, "my_code");
    const auto header = read_at<Elf64_Ehdr>(file, 0);
    EXPECT_TRUE(file.starts_with(ELFMAG));
    EXPECT_EQ(header.e_type, ET_REL);
    EXPECT_EQ(header.e_machine, machine);

    const auto section = [&](size_t i) {
      return read_at<Elf64_Shdr>(file, header.e_shoff + i * header.e_shentsize);
    };
    const auto name = [&](size_t table, size_t offset) {
      return std::string(&file.at(section(table).sh_offset + offset));
    };
    std::map<std::string, Elf64_Shdr> named;
    for (size_t i = 0; i < header.e_shnum; ++i)
      named[name(header.e_shstrndx, section(i).sh_name)] = section(i);
    EXPECT_EQ(named.at(".note.GNU-stack").sh_flags & SHF_EXECINSTR, 0);

    const Elf64_Shdr symbols = named.at(".symtab");
    const auto symbol = read_at<Elf64_Sym>(file, symbols.sh_offset + symbols.sh_info * symbols.sh_entsize);
    EXPECT_EQ(name(symbols.sh_link, symbol.st_name), "my_code");
    EXPECT_EQ(symbol.st_other, STV_HIDDEN);
    const Elf64_Shdr text = section(symbol.st_shndx);
    EXPECT_EQ(file.substr(text.sh_offset + symbol.st_value, symbol.st_size), "odd length.");
    EXPECT_EQ(text.sh_addralign, 4096);
  }
}

class Project : public testing::Test {
 protected:
  static artifact::Artifact example(std::string_view weights = "weights") {
    return {.manifest =
                {.target = find_target("aarch64"),
                 .inputs = {{"ids */", DType::I64, {2, 3}}, {"mask", DType::Bool, {3}}},
                 .outputs = {{"y", DType::F32, {2}}},
                 .kernels =
                     {{.name = "first",
                       .tasks = 7,
                       .buffers = {{Space::Input, 1}, {Space::Weights, 0, 4}, {Space::Arena, 0, 64}}},
                      {.name = "second", .entry = 32, .tasks = 1, .step = 1, .buffers = {{Space::Output}}}},
                 .arena_bytes = 128,
                 .weights_bytes = std::ssize(weights)},
            .weights = Bytes(nullptr, test::bytes_of(weights))};
  }

  std::string text_of(const std::string& file) const { return test::read_text(options.folder / file); }

  TemporaryFolder folder;
  Options options{folder / "project", "net"};
};

TEST_F(Project, DeclaresItsTensorsUnderItsNameAndKeepsTheirsInTheComment) {
  write(example(), options);
  EXPECT_THAT(text_of("model.h"),
              HasSubstr("int net_kernel_entry(const int64_t* input0, const bool* input1, float* output0);"));
  EXPECT_THAT(text_of("model.h"), HasSubstr(R"(input0: "ids \x2a/" int64 [2, 3])"));
}

TEST_F(Project, ListsEachLaunchWithItsPointers) {
  write(example(), options);
  const std::string source = text_of("model.c");
  EXPECT_THAT(source,
              HasSubstr("{0, 0, 0, 7, 0, 0, 0},  // first\n    {0, 32, 3, 1, 1, 0, 0},  // second\n"));
  EXPECT_THAT(source, HasSubstr("{TENSORS + 1, 0}, {WEIGHTS, 4}, {ARENA, 64},\n    {TENSORS + 2, 0},\n"));
}

TEST_F(Project, AsksForTheBestTargetFirst) {
  artifact::Artifact several = example();
  several.manifest.better_targets = {find_target("aarch64-dot"), find_target("aarch64-bf16")};
  write(several, options);
  EXPECT_THAT(text_of("model.c"), testing::ContainsRegex("has_dotprod.*has_i8mm.*has_bf16.*return 2;.*"
                                                         "has_dotprod.*return 1;.*true.*return 0;"));
}

TEST_F(Project, ReplacesEarlierWeightsAndLeavesTheUsersFiles) {
  write(example("earlier"), options);
  test::write_text(options.folder / "Constant/weights-mine.bin", "mine");
  check(options);
  write(example("later"), options);

  std::vector<std::string> contents;
  for (const auto& entry : std::filesystem::directory_iterator(options.folder / "Constant"))
    contents.push_back(test::read_text(entry.path()));
  EXPECT_THAT(contents, testing::UnorderedElementsAre("later", "mine"));
}

TEST_F(Project, RefusesANameThatCWouldAndAFolderInOtherUse) {
  for (const char* name : {"3d", "my-net", "é"})
    EXPECT_THAT([&] { check({options.folder, name}); }, IsRefused("cannot begin a name in C"));
  test::write_text(options.folder / "model.h", "// mine\n");
  EXPECT_THAT([&] { check(options); }, IsRefused("it is there already"));
}

TEST_F(Project, RefusesSizesThatVaryBeforeItWritesAnything) {
  artifact::Artifact artifact = example();
  artifact.manifest.symbols = {{"batch", {1, 8}}};
  EXPECT_THAT([&] { write(artifact, options); }, IsRefused("give --dim batch=N"));
  EXPECT_THAT(test::names_in(folder), testing::IsEmpty());
}

}  // namespace
}  // namespace sureshot::project
