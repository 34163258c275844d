version: 1
name: wasm
description: WebAssembly with SIMD128 and a JavaScript module, for browsers and Node.js
extends: vector-c

# The engine keeps some of x86-64's 16 registers for itself.
vector: {lanes: 4, registers: 14, dot_product: int16}
cores: 1

toolchain:
  compiler: clang
  compiler_package: clang
  library_package: wasi-libc libclang-rt-dev-wasm32 lld llvm
  cpu_flags: [--target=wasm32-wasi, -msimd128, -mnontrapping-fptoint, -msign-ext, -mbulk-memory]
  flags: [-O2, -ffp-contract=off]
  # With the stack at the lowest addresses, an overflow traps.
  link_flags: ["-Wl,--stack-first,-z,stack-size=1048576"]

board:
  files: [NAME.mjs.tmpl, NAME.mk.tmpl]

run:
  # Without --no-liftoff the first runs would time the engine's quick compiler. The system calls are wrapped, since
  # Node.js 20 crashes when a module with a large memory calls them directly.
  command:
    - node
    - --no-warnings
    - --no-liftoff
    - --no-wasm-lazy-compilation
    - -e
    - |
      const wasi = new (require('wasi').WASI)({version: 'preview1', preopens: {'.': '.'}, returnOnExit: true});
      const code = new WebAssembly.Module(require('fs').readFileSync(process.argv[1]));
      const calls = Object.fromEntries(Object.entries(wasi.wasiImport).map(([name, call]) => [name, (...a) => call(...a)]));
      process.exitCode = wasi.start(new WebAssembly.Instance(code, {wasi_snapshot_preview1: calls}));
    - "{image}"
  package: nodejs

engines:
  - name: simd128
    runtime: [simd128*.h]
