/* GCC takes longer to read all of its <immintrin.h> than to compile a small model. This has the parts that the vector
 * kernels use. A build that needs another part fails, and is repeated with the compiler's own header. */
#if defined(__clang__) || __GNUC__ < 11
#include_next <immintrin.h>
#elif !defined(_IMMINTRIN_H_INCLUDED)
#define _IMMINTRIN_H_INCLUDED
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <fmaintrin.h>
#include <f16cintrin.h>
#ifdef __AVXVNNI__
#include <avxvnniintrin.h>
#endif
#ifdef __AVX512F__
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vbmiintrin.h>
#include <avx512vnniintrin.h>
#include <avx512vnnivlintrin.h>
#include <avx512bf16vlintrin.h>
#include <avx512bf16intrin.h>
#endif
#endif
