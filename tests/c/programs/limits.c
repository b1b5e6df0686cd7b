// Measures how long a refusal takes, and how time and scratch memory grow with the size of a product.
#include <math.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../harness/absurd.h"

enum { REFUSALS = 1001, USUAL = 1000, SAMPLED_ELEMENTS = 500 };

static int ascending(const void* a, const void* b) { return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b); }

static void time_refusals(void) {
  recipe small = {.m = 8, .n = 8, .k = 8};
  check_recipe(small);
  rlim_t room = (rlim_t)process_bytes("VmSize") + (256 << 20);
  CHECK_EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){room, room}), 0);
  printf("%-36s %10s %10s %10s\n", "refused", "first us", "median us", "99% us");
  EACH(sizes, absurd_sizes) {
    product p = new_product(small);
    make_absurd(&p, sizes);
    double times[REFUSALS];
    EACH(time, times) {
      double start = seconds();
      INVALID(run(&p));
      *time = 1e6 * (seconds() - start);
    }
    double first = times[0];
    qsort(times, REFUSALS, sizeof *times, ascending);
    printf("%-36s %10.1f %10.1f %10.1f\n", sizes->name, first, times[REFUSALS / 2], times[REFUSALS * 99 / 100]);
  }
}

static void check_sample(const product* p) {
  const recipe* r = &p->recipe;
  uint64_t seed = 1;
  for (int s = 0; s < SAMPLED_ELEMENTS; s++) {
    int64_t i = next_random(&seed) % r->m, j = next_random(&seed) % r->n;
    float got;
    download(&got, (float*)p->d.data + j * r->m + i, sizeof got);
    CHECK(got == exact_element(p, 0, i, j));
  }
}

static void time_product(recipe r) {
  check_recipe((recipe){.m = 1, .n = 1, .k = 1});  // loads the library
  product p = new_product(r);
  FILE* peak = fopen("/proc/self/clear_refs", "w");
  CHECK(peak && fputs("5", peak) >= 0 && fclose(peak) == 0);  // the peak starts again from here
  int64_t before = process_bytes("VmRSS");
  double best = INFINITY;
  for (double begun = seconds(); seconds() < begun + 2;) {
    double start = seconds();
    OK(run(&p));
    best = fmin(best, seconds() - start);
  }
  double scratch = (double)(process_bytes("VmHWM") - before) / (1 << 20);
  check_sample(&p);
  printf("%-4s %5lld x %5lld x %5lld %21.1f %10.0f %10.1f\n", r.input == CUDA_R_32F ? "f32" : "bf16", (long long)r.m, (long long)r.n,
         (long long)r.k, 1e3 * best, 2e-9 * (double)(r.m * r.n * r.k) / best, scratch);
}

// Each measurement has a process of its own, so that it inherits no scratch memory.
static bool in_fresh_process(void) {
  fflush(stdout);
  int status;
  if (fork() == 0) return true;
  CHECK(wait(&status) > 0 && status == 0);
  return false;
}

int main(void) {
  if (in_fresh_process()) return time_refusals(), EXIT_SUCCESS;
  printf("\n%-37s %10s %10s %10s\n", "product", "ms", "GFLOP/s", "scratch MB");
  const int factors[][3] = {{1, 1, 1}, {10, 1, 1}, {1, 10, 1}, {1, 1, 10}, {10, 10, 10}};
  const cudaDataType_t inputs[] = {CUDA_R_32F, CUDA_R_16BF};
  EACH(input, inputs) {
    EACH(f, factors) {
      recipe r = {.m = (*f)[0] * USUAL, .n = (*f)[1] * USUAL, .k = (*f)[2] * USUAL, .input = *input};
      if (in_fresh_process()) return time_product(r), EXIT_SUCCESS;
    }
  }
  return EXIT_SUCCESS;
}
