// The logger functions and CUBLASLT_LOG_*.
#include <regex.h>
#include <unistd.h>

#include "harness/product.h"

#define ERROR_LINE "^\\[[-0-9]{10} [:0-9]{8}\\]\\[cublasLt\\]\\[[0-9]+\\]\\[Error\\]\\[cublasLtMatrixLayoutSetAttribute\\] .+$"

static char path[256];

static void remove_log(void) { unlink(path); }

static const char* temporary_log(void) {
  snprintf(path, sizeof path, "%s/harness-%d.log", getenv("TMPDIR") ?: "/tmp", getpid());
  atexit(remove_log);
  return path;
}

static bool log_matches(const char* pattern) {
  static char text[1 << 16];
  fflush(NULL);
  FILE* file = fopen(path, "r");
  text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
  regex_t compiled;
  CHECK_EQUAL(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
  return regexec(&compiled, text, 0, NULL, 0) == 0;
}

static void make_a_mistake(void) { INVALID(cublasLtMatrixLayoutSetAttribute(NULL, CUBLASLT_MATRIX_LAYOUT_LD, &(int64_t){1}, 8)); }

TEST(nothing_is_logged_unasked) {
  unsetenv("CUBLASLT_LOG_LEVEL");
  setenv("CUBLASLT_LOG_FILE", temporary_log(), true);
  make_a_mistake();
  CHECK(!log_matches("."));
}

TEST(the_environment_sets_the_level_and_a_file_named_by_the_pid) {
  char pattern[sizeof path];
  snprintf(pattern, sizeof pattern, "%.*s-%%i.log", (int)(strrchr(temporary_log(), '-') - path), path);
  setenv("CUBLASLT_LOG_FILE", pattern, true);
  setenv("CUBLASLT_LOG_LEVEL", "1", true);
  make_a_mistake();
  CHECK(log_matches(ERROR_LINE));
  CHECK(!log_matches("\\[Api\\]"));
}

TEST(the_environment_sets_the_mask) {
  setenv("CUBLASLT_LOG_FILE", temporary_log(), true);
  setenv("CUBLASLT_LOG_MASK", "16", true);
  make_a_mistake();
  CHECK(log_matches("\\[Api\\]\\[cublasLtMatrixLayoutSetAttribute\\]"));
  CHECK(!log_matches(ERROR_LINE));
}

TEST(the_environments_level_outranks_its_mask) {
  setenv("CUBLASLT_LOG_FILE", temporary_log(), true);
  setenv("CUBLASLT_LOG_MASK", "16", true);
  setenv("CUBLASLT_LOG_LEVEL", "1", true);
  make_a_mistake();
  CHECK(log_matches(ERROR_LINE) && !log_matches("\\[Api\\]"));
}

TEST(open_file_and_set_level) {
  OK(cublasLtLoggerOpenFile(temporary_log()));
  OK(cublasLtLoggerSetLevel(5));
  make_a_mistake();
  CHECK(log_matches(ERROR_LINE) && log_matches("\\[Api\\]"));
  INVALID(cublasLtLoggerSetLevel(-1));
  INVALID(cublasLtLoggerSetLevel(99));
}

TEST(set_file_writes_to_the_callers_stream) {
  FILE* file = fopen(temporary_log(), "w");
  OK(cublasLtLoggerSetFile(file));
  OK(cublasLtLoggerSetMask(1));
  make_a_mistake();
  CHECK(log_matches(ERROR_LINE));
  OK(cublasLtLoggerOpenFile("/dev/null"));
  CHECK(fputs("still the caller's\n", file) >= 0 && log_matches("still the caller's"));
}

TEST_OURS(a_file_that_cannot_be_opened_is_refused, "logs no reason") {
  capture_log(1);
  INVALID(cublasLtLoggerOpenFile("/dev/null/log"));
  CHECK(strstr(logged.message, "/dev/null/log"));
  INVALID(cublasLtLoggerOpenFile(NULL));
}

TEST(the_callback_gets_what_the_mask_lets_through) {
  capture_log(1);
  make_a_mistake();
  CHECK(logged.count == 1 && logged.level == 1 && *logged.message);
  CHECK(strcmp(logged.function, "cublasLtMatrixLayoutSetAttribute") == 0);
  OK(cublasLtLoggerSetLevel(0));
  make_a_mistake();
  CHECK_EQUAL(logged.count, 1);
}

TEST(force_disable_is_final) {
  capture_log(1);
  OK(cublasLtLoggerForceDisable());
  OK(cublasLtLoggerSetLevel(5));
  make_a_mistake();
  CHECK_EQUAL(logged.count, 0);
}

TEST_OURS(a_trace_names_the_problem_and_its_route, "has its own format") {
  setenv("CUBLASLT_LOG_FILE", temporary_log(), true);
  setenv("CUBLASLT_LOG_LEVEL", "2", true);
  check_recipe((recipe){.m = 64, .n = 32, .k = 16, .input = CUDA_R_16BF, .output = CUDA_R_16BF, .op_a = CUBLAS_OP_T, .bias = true});
  CHECK(log_matches("\\[Trace\\]\\[cublasLtMatmul\\] bf16 TN 64x32x16 epilogue=bias -> (cpu|cuda|ptx) .+$"));
}
