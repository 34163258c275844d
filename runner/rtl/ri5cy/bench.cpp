// Runs an ELF file on bench.sv, from 0x80000000: the memory, the devices, and a debugger that serves semihosting.
//
//     simulator [--mempool] [--no-debugger] IMAGE
//
// --mempool makes the core stand for one of MemPool's: it gets the L1 and the DMA engine, and a misaligned access ends
// the run. --no-debugger makes ebreak do nothing, as on that chip.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "Vbench.h"
#include "Vbench__Dpi.h"

namespace {

enum : uint32_t {
    L1_BYTES = 4u << 20, CODE = 0x80000000u, RAM = 0xA0000000u, BANK_BYTES = 256u << 20,
    EXIT = 0x40000000u, CACHE_END = 0x40000058u, UART = 0xC0000000u,
    DMA_SOURCE = 0x40010000u, DMA_DESTINATION = 0x40010004u, DMA_BYTES = 0x40010008u,
    DMA_START = 0x40010014u, DMA_DONE = 0x40010018u,
    // Within reach of x0.
    HOST_ARGUMENT = 0xFFFFFFF8u, HOST_CALL = 0xFFFFFFFCu,
};

bool is_mempool, has_debugger = true;
uint64_t cycles;
uint32_t pc;
uint8_t *l1, *code, *ram;

[[noreturn]] void fault(const char *reason, uint32_t address)
{
    std::printf("\nfault at pc 0x%08x: %s 0x%08x\n", pc, reason, address);
    std::exit(1);
}

// Returns null unless all the bytes lie in one memory.
uint8_t *find(uint32_t address, uint32_t bytes)
{
    const auto holds = [=](uint32_t start, uint32_t size) { return bytes <= size && address - start <= size - bytes; };

    if (holds(CODE, BANK_BYTES)) return code + (address - CODE);
    if (holds(RAM, BANK_BYTES)) return ram + (address - RAM);
    return is_mempool && holds(0, L1_BYTES) ? l1 + address : nullptr;
}

uint8_t *memory(uint32_t address, uint32_t bytes)
{
    uint8_t *const found = find(address, bytes);

    if (!found) fault("there is no memory at", address);
    return found;
}

uint32_t word(const void *bytes)
{
    uint32_t value;

    std::memcpy(&value, bytes, sizeof value);
    return value;
}

// Segments that lie in no memory, such as that of MemPool's monitor, are left out.
bool load(const char *path)
{
    enum { HEADER_BYTES = 52, ENTRY_BYTES = 32, LOADABLE = 1 };
    std::ifstream file(path, std::ios::binary);
    const std::string image(std::istreambuf_iterator<char>(file), {});

    if (image.size() < HEADER_BYTES || image.compare(0, 6, "\177ELF\1\1") != 0) return false;
    for (uint64_t at = word(&image[28]), left = word(&image[44]) & 0xFFFF; left > 0; at += ENTRY_BYTES, left--) {
        if (at + ENTRY_BYTES > image.size()) return false;
        const uint32_t offset = word(&image[at + 4]), bytes = word(&image[at + 16]);
        uint8_t *const to = find(word(&image[at + 12]), bytes);

        if (word(&image[at]) != LOADABLE || bytes == 0 || !to) continue;
        if (uint64_t{offset} + bytes > image.size()) return false;
        std::memcpy(to, &image[offset], bytes);
    }
    return word(code) != 0;
}

uint32_t semihost(uint32_t operation, uint32_t block)
{
    enum { OPEN = 1, CLOSE = 2, PRINT = 4, WRITE = 5, READ = 6, SEEK = 10, EXIT_EXTENDED = 32, FIRST_WRITING_MODE = 4 };
    static std::vector<FILE *> files(1);
    const auto argument = [=](uint32_t i) { return word(memory(block + 4 * i, 4)); };
    const auto file = [=] {
        if (argument(0) >= files.size() || !files[argument(0)]) fault("no open file has the handle", argument(0));
        return files[argument(0)];
    };

    switch (operation) {
    case OPEN: {
        const uint8_t *const name = memory(argument(0), argument(2));
        const char *const mode = argument(1) < FIRST_WRITING_MODE ? "rb" : "wb";

        files.push_back(std::fopen(std::string(name, name + argument(2)).c_str(), mode));
        return files.back() ? files.size() - 1 : ~0u;
    }
    case CLOSE: return std::fflush(file());
    case PRINT:
        while (*memory(block, 1)) std::putchar(*memory(block++, 1));
        return 0;
    case WRITE: return argument(2) - std::fwrite(memory(argument(1), argument(2)), 1, argument(2), file());
    case READ: return argument(2) - std::fread(memory(argument(1), argument(2)), 1, argument(2), file());
    case SEEK: return std::fseek(file(), argument(1), SEEK_SET);
    case EXIT_EXTENDED: std::exit(argument(1));
    default: fault("unknown semihosting request", operation);
    }
}

// A transfer takes a cycle for each word. Until the firmware has seen it done, its destination is poison.
struct {
    uint32_t source, destination, bytes;
    uint8_t *from, *to;
    uint32_t left;
    uint64_t end;

    void start()
    {
        if (left > 0) fault("DMA is busy with another transfer, to", destination);
        from = memory(source, bytes), to = memory(destination, bytes), left = bytes, end = cycles + bytes / 4;
        std::memset(to, 0x5A, left);
    }

    bool done()
    {
        if (left > 0 && cycles >= end) std::memmove(to, from, left), left = 0;
        return left == 0;
    }
} dma;

uint32_t host_argument, host_result;

uint32_t load_register(uint32_t address)
{
    if (address == HOST_CALL) return host_result;
    if (is_mempool && address == DMA_START) return dma.start(), 0;
    if (is_mempool && address == DMA_DONE) return dma.done();
    fault("nothing answers at", address);
}

void store_register(uint32_t address, uint32_t value)
{
    // The stack is at the start of RAM, and no frame is this large.
    const uint32_t guard = 1u << 20;

    if (address == EXIT) std::exit(value >> 1);
    else if (address == UART) std::putchar(value & 0xFF);
    else if (address == HOST_ARGUMENT) host_argument = value;
    else if (address == HOST_CALL) host_result = semihost(value, host_argument);
    else if (is_mempool && address == DMA_SOURCE) dma.source = value;
    else if (is_mempool && address == DMA_DESTINATION) dma.destination = value;
    else if (is_mempool && address == DMA_BYTES) dma.bytes = value;
    else if (is_mempool && address == CACHE_END) return;
    else if (RAM - address <= guard) std::puts("\nstack overflow"), std::exit(1);
    else fault("nothing answers at", address);
}

} // namespace

// The three instructions of a semihosting request are fetched as three that pass a0 and a1 to the host.
unsigned bench_fetch(unsigned address)
{
    static const uint32_t request[] = {0x01F01013, 0x00100073, 0x40705013};
    static const uint32_t served[] = {0xFEB02C23, 0xFEA02E23, 0xFFC02503}; // sw a1, -8(x0); sw a0, -4(x0); lw a0, -4(x0)
    const uint32_t nop = 0x13, at = address & ~3u;
    const uint8_t *const found = find(at, 4);

    if (!found) pc = address, fault("there is no code at", address);
    const uint32_t instruction = word(found);
    for (int i = 0; i < 3; i++) {
        const uint8_t *const first = instruction == request[i] ? find(at - 4 * i, sizeof request) : nullptr;

        if (first && std::memcmp(first, request, sizeof request) == 0) return has_debugger ? served[i] : nop;
    }
    return instruction;
}

unsigned bench_access(unsigned address, svBit write, unsigned lanes, unsigned data, svBit misaligned, unsigned decoding)
{
    uint8_t *const found = find(address & ~3u, 4);

    pc = decoding;
    if (misaligned && is_mempool) fault("misaligned access to", address);
    if (!write) return found ? word(found) : load_register(address);
    if (!found) return store_register(address, data), 0;
    if (!is_mempool && address - CODE < BANK_BYTES) fault("flash is written at", address);
    for (int i = 0; i < 4; i++) {
        if (lanes >> i & 1) found[i] = data >> 8 * i;
    }
    return 0;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count - 1; i++) {
        const std::string option = arguments[i];

        if (option == "--mempool") is_mempool = true;
        else if (option == "--no-debugger") has_debugger = false;
        else count = 0;
    }
    std::vector<uint8_t> uncleared(is_mempool ? uint32_t{L1_BYTES} : 0, 0xA5);
    l1 = uncleared.data();
    code = static_cast<uint8_t *>(std::calloc(BANK_BYTES, 1));
    ram = static_cast<uint8_t *>(std::calloc(BANK_BYTES, 1));
    if (!code || !ram) return std::puts("the simulator is out of memory"), 2;
    if (count < 2 || !load(arguments[count - 1])) {
        return std::puts("usage: simulator [--mempool] [--no-debugger] IMAGE, an RV32 ELF with code at 0x80000000"), 2;
    }
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);

    VerilatedContext context;
    context.threads(1);
    Vbench bench(&context);
    for (const uint64_t reset_cycles = 4;; cycles++) {
        bench.rst_n = cycles >= reset_cycles;
        bench.clk = 0;
        bench.eval();
        bench.clk = 1;
        bench.eval();
    }
}
