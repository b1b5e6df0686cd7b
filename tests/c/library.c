// Versions, status strings and the CPU instruction mask.
#include "harness/product.h"

TEST(the_version_agrees_with_the_soname_and_the_properties) {
  int major, minor, patch;
  OK(cublasLtGetProperty(MAJOR_VERSION, &major));
  OK(cublasLtGetProperty(MINOR_VERSION, &minor));
  OK(cublasLtGetProperty(PATCH_LEVEL, &patch));
  CHECK_EQUAL(major, RELEASE);
  CHECK_EQUAL(cublasLtGetVersion(), 10000 * major + 100 * minor + patch);
  CHECK_EQUAL(cublasLtGetCudartVersion() / 1000, RELEASE);
  INVALID(cublasLtGetProperty(99, &major));
}

TEST(each_status_has_its_name_and_a_string_of_its_own) {
#define NAMED(status) {CUBLAS_STATUS_##status, "CUBLAS_STATUS_" #status}
  const struct {
    cublasStatus_t status;
    const char* name;
  } statuses[] = {NAMED(SUCCESS),       NAMED(NOT_INITIALIZED),  NAMED(ALLOC_FAILED),   NAMED(INVALID_VALUE), NAMED(ARCH_MISMATCH),
                  NAMED(MAPPING_ERROR), NAMED(EXECUTION_FAILED), NAMED(INTERNAL_ERROR), NAMED(NOT_SUPPORTED), NAMED(LICENSE_ERROR)};
  EACH(one, statuses) {
    CHECK(strcmp(cublasLtGetStatusName(one->status), one->name) == 0);
    const char* string = cublasLtGetStatusString(one->status);
    EACH(other, statuses) CHECK(other == one || strcmp(cublasLtGetStatusString(other->status), string) != 0);
  }
  CHECK(*cublasLtGetStatusName(12345) && *cublasLtGetStatusString(12345));
}

#if RELEASE >= 12
#pragma weak cublasLtDisableCpuInstructionsSetMask
#define UNEXPORTED "declares this function, but not every release exports it"

TEST_OURS(the_instruction_mask_returns_the_one_before, UNEXPORTED) {
  setenv("CUBLASLT_DISABLE_CPU_INSTRUCTIONS_MASK", "0x1", true);
  CHECK_EQUAL(cublasLtDisableCpuInstructionsSetMask(0), 1);
  CHECK_EQUAL(cublasLtDisableCpuInstructionsSetMask(1), 0);
  CHECK_EQUAL(cublasLtDisableCpuInstructionsSetMask(1), 1);
}

TEST_OURS(mask_bit_0_turns_avx512_off, UNEXPORTED) {
  unsetenv("BLASLT_CPU_ISA");
  product p = new_product((recipe){.m = 64, .n = 64, .k = 64});
  cublasLtDisableCpuInstructionsSetMask(1);
  capture_log(2);
  RUN_AND_CHECK(&p);
  CHECK(strstr(logged.message, " -> ") && !strstr(logged.message, "avx512") && !strstr(logged.message, "amx"));
}
#endif
