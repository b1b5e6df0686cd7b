// The caller's rounding, flush and trap modes neither change our results nor are changed.

#include <fenv.h>
#include <float.h>
#include <string.h>

#include "guest.h"

// Returns the control register, after setting the given bits in it.
static unsigned long set_control_bits(unsigned long bits) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | bits);
  return __builtin_ia32_stmxcsr() & ~0x3f;
#else
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | bits);
  return __builtin_aarch64_get_fpcr();
#endif
}

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 };
#else
enum { FLUSH_BITS = 1 << 24 };
#endif

// With A = a I and every element of B equal to b, every element of D is a b, rounded once.
static void check_rounding(int size, float a, float b, float want) {
  struct square product = new_square(size);
  for (int i = 0; i < size * size; i++) {
    memcpy(&product.a[i], i % (size + 1) ? &(float){0} : &a, sizeof a);
    memcpy(&product.b[i], &b, sizeof b);
  }
  feclearexcept(FE_ALL_EXCEPT);
  unsigned long control = set_control_bits(0);
  OK(multiply(&product));
  CHECK(set_control_bits(0) == control && !fetestexcept(FE_ALL_EXCEPT));
  for (int i = 0; i < size * size; i++) CHECK(memcmp(&product.d[i], &want, sizeof want) == 0);
  free_square(&product);
}

// The modes are set before the first call, so our threads would inherit them.
static void check_inexact_results(void) {
  for (int i = 0; i < 4; i++) {
    check_rounding(i ? LARGE : SMALL, 1 + FLT_EPSILON, 1 + FLT_EPSILON, 1 + 2 * FLT_EPSILON);
    check_rounding(i ? LARGE : SMALL, 0x1p-100f, 0x1p-40f, 0x1p-140f);
  }
}

TEST(float_rounding_mode_is_ignored_and_kept) {
  fesetround(FE_UPWARD);
  check_inexact_results();
  CHECK(fegetround() == FE_UPWARD);
}

TEST(float_flush_modes_are_ignored_and_kept) {
  set_control_bits(FLUSH_BITS);
  check_inexact_results();
}

TEST(float_traps_do_not_fire) {
  feenableexcept(FE_ALL_EXCEPT);
  check_inexact_results();
}
