// Runs the tests whose names, FILE/TEST, match one of the shell patterns given, or all of them.
#include <dlfcn.h>
#include <fnmatch.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

enum { SECONDS_PER_TEST = 120 };

typedef struct {
  char name[128];
  void (*run)(void);
  const char* not_on_nvidia;
} test;

static test tests[256];
static size_t test_count;

void add_test(const char* file, const char* name, void (*run)(void), const char* not_on_nvidia) {
  CHECK(test_count < COUNT(tests));
  test* added = &tests[test_count++];
  *added = (test){.run = run, .not_on_nvidia = not_on_nvidia};
  const char* base = basename(file);
  snprintf(added->name, sizeof added->name, "%.*s/%s", (int)strcspn(base, "."), base, name);
}

// in_child returns the wait status. This process never calls the library, so each child meets it fresh.
static int in_child(void (*run)(void)) {
  fflush(stdout);
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(SECONDS_PER_TEST);
    run();
    exit(EXIT_SUCCESS);
  }
  int status;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  return status;
}

static void identify(void) {
  Dl_info library;
  CHECK(dladdr(dlsym(RTLD_NEXT, "cublasLtGetVersion") ?: (void*)cublasLtGetVersion, &library));
  printf("%s (%s), %s memory\n", library.dli_fname, is_ours() ? "blaslt" : "not blaslt", on_device() ? "device" : "host");
  exit(is_ours() ? EXIT_SUCCESS : EXIT_SKIPPED);
}

static bool selected(const char* name, char** patterns) {
  bool matches = !*patterns;
  for (; *patterns; patterns++) matches |= fnmatch(*patterns, name, 0) == 0;
  return matches;
}

int main(int argc, char** argv) {
  (void)argc;
  int identity = in_child(identify), passed = 0, failed = 0, skipped = 0;
  CHECK(identity == 0 || WEXITSTATUS(identity) == EXIT_SKIPPED);
  for (test* t = tests; t < tests + test_count; t++) {
    if (!selected(t->name, argv + 1)) continue;
    bool excused = identity != 0 && t->not_on_nvidia;
    if (excused) printf("    NVIDIA's library %s\n", t->not_on_nvidia);
    int status = excused ? W_EXITCODE(EXIT_SKIPPED, 0) : in_child(t->run);
    if (status == 0) {
      passed++;
    } else if (WEXITSTATUS(status) == EXIT_SKIPPED) {
      skipped++;
      printf("SKIP %s\n", t->name);
    } else {
      failed++;
      printf("FAIL %s %s\n", t->name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    }
  }
  printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
  return failed > 0 || passed + skipped == 0;
}
