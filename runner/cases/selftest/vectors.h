/* Test vectors that are linked into the program. */
#ifndef SMELT_VECTORS_H
#define SMELT_VECTORS_H

#include <stddef.h>

enum board_encoding { BOARD_UNSIGNED, BOARD_SIGNED, BOARD_FLOAT };

/* What one output may be. An element's rank is its place among all values of its type, in order. It is right if it
 * exceeds the least by no more than the spread, which stand for the expected value and its tolerance. */
struct board_expectation {
    enum board_encoding encoding;
    size_t element_bytes, count;
    const unsigned char *least, *spread;
};

struct board_vectors {
    const unsigned char *const *inputs;
    const struct board_expectation *outputs;
};

extern const struct board_vectors board_vectors[];
extern const int board_vector_count;

#endif
