/* The scratchpad is level 1, the arena level 2, and all else level 3. */

static inline int smelt_sim_level(const void *byte, const uint8_t *l1, size_t l1_size, const uint8_t *l2, size_t l2_size)
{
    return smelt_sim_holds(byte, 1, l1, l1_size) ? 1 : smelt_sim_holds(byte, 1, l2, l2_size) ? 2 : 3;
}

static inline void smelt_sim_check_neighbours(const void *to, const void *from, const uint8_t *l1, size_t l1_size,
                                              const uint8_t *l2, size_t l2_size)
{
    const int step = smelt_sim_level(to, l1, l1_size, l2, l2_size) - smelt_sim_level(from, l1, l1_size, l2, l2_size);
    smelt_sim_require(step == 1 || step == -1, "a copy must be between neighbouring levels");
}

static inline void smelt_sim_check_reach(const void *operand, int farthest, const uint8_t *l1, size_t l1_size,
                                         const uint8_t *l2, size_t l2_size)
{
    smelt_sim_require(smelt_sim_level(operand, l1, l1_size, l2, l2_size) <= farthest,
                      "a kernel's operand lies in a level that it cannot reach");
}
