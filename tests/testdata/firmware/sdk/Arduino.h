// Stands in for the little of Arduino's core that the example uses.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    void begin(long) {}
    void print(const char *text) { fputs(text, stdout); }
    void print(int number) { printf("%d", number); }
    void println(unsigned long number) { printf("%lu\n", number); }
} Serial;

static unsigned long micros() { return 0; }
static void delay(unsigned long) { exit(0); }

void setup();
void loop();

int main()
{
    for (setup();;) loop();
}
