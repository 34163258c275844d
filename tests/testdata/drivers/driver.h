#include <stdio.h>
static void smelt_say(const char *event) { printf("%s ", event); }

extern int broken;
static int smelt_broken(void) { return broken; }
