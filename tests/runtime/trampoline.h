#pragma once

#include <array>
#include <cstdint>

namespace sureshot::artifact {

// The one piece of machine code jumps to the function whose address is in the kernel's first buffer, so the
// kernels themselves can be C++.
#ifdef __x86_64__
constexpr std::array<uint8_t, 5> kTrampoline{0x48, 0x8b, 0x07, 0xff, 0x20};  // mov rax, [rdi]; jmp [rax]
#else
constexpr std::array<uint32_t, 3> kTrampoline{0xf9400010, 0xf9400210, 0xd61f0200};  // ldr; ldr; br x16
#endif

}  // namespace sureshot::artifact
