// Starts a C program on the Cortex-M4 that QEMU emulates. Newlib does the rest, by semihosting.

#include <stdint.h>

void _start(void);

static void reset(void) {
    // The floating-point unit is off until the coprocessor access register allows it.
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb; isb");
    _start();
}

// The first stack pointer, and where to start.
__attribute__((section(".vectors"))) const uintptr_t vectors[] = {0x20010000, (uintptr_t)reset};
