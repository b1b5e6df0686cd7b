// The thread's rounding mode, flush modes, traps and exception flags. Go assumes the defaults.
#ifndef BLASLT_FLOAT_STATE_H
#define BLASLT_FLOAT_STATE_H

#include <stdint.h>

#if defined(__x86_64__)

typedef uint32_t float_state; // MXCSR; Go does not use the x87 unit

static inline void restore_float_state(float_state state) { __builtin_ia32_ldmxcsr(state); }

// Returns the state that it replaces.
static inline float_state enter_default_float_state(void) {
  enum { DEFAULT = 0x1f80, EXCEPTION_FLAGS = 0x3f };
  float_state state = __builtin_ia32_stmxcsr();
  if ((state & ~EXCEPTION_FLAGS) != DEFAULT) restore_float_state(DEFAULT);
  return state;
}

#elif defined(__aarch64__)

typedef struct {
  uint64_t control, flags; // FPCR and FPSR
} float_state;

// Writing FPCR stalls the pipeline, so it is written only when it is not the default, 0.
static inline void restore_float_state(float_state state) {
  if (state.control) __asm__ volatile("msr fpcr, %0" : : "r"(state.control));
  __asm__ volatile("msr fpsr, %0" : : "r"(state.flags));
}

static inline float_state enter_default_float_state(void) {
  float_state state;
  __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(state.control), "=r"(state.flags));
  if (state.control) __asm__ volatile("msr fpcr, xzr");
  return state;
}

#else
#error "blaslt runs on x86-64 and arm64"
#endif

#endif
