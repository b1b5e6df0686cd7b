// The host's handlers and masks behave as they would without us.

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

static volatile sig_atomic_t handled;

static void count(int signal) {
  (void)signal;
  handled++;
}

static void handle(int signal, void (*handler)(int), int flags) {
  CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

static sigset_t current_mask(void) {
  sigset_t mask;
  sigemptyset(&mask);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  return mask;
}

TEST(signal_dispositions_are_kept) {
  handle(SIGPIPE, SIG_IGN, 0);
  handle(SIGURG, count, 0);
  handle(SIGUSR1, count, SA_RESTART);
  struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &before[signal]);
  check_new_square(LARGE);
  for (int signal = 1; signal < NSIG; signal++) {
    if (signal == SIGSEGV || signal == SIGBUS) continue;
    sigaction(signal, NULL, &after[signal]);
    CHECK(after[signal].sa_handler == before[signal].sa_handler && after[signal].sa_flags == before[signal].sa_flags);
  }
}

TEST(signal_mask_is_kept) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGUSR2);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  sigset_t before = current_mask();
  check_new_square(LARGE);
  sigset_t after = current_mask();
  for (int signal = 1; signal < NSIG; signal++) CHECK(sigismember(&before, signal) == sigismember(&after, signal));
}

// The mask is set after our threads exist. A thread of ours that left the signal open would take it.
TEST(signals_reach_sigwait) {
  check_new_square(LARGE);
  const int signals[] = {SIGUSR1, SIGTERM, SIGINT, SIGALRM, SIGPIPE, SIGURG, SIGCHLD, SIGPROF, SIGSTKFLT, SIGRTMIN};
  for (size_t i = 0; i < COUNT(signals); i++) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signals[i]);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), signals[i]);
    usleep(10000);
    CHECK(sigtimedwait(&wanted, NULL, &(struct timespec){0}) == signals[i]);
  }
}

// Go would preempt, with SIGURG, any call that runs for 10 ms.
TEST(no_signal_is_sent) {
  handle(SIGURG, count, 0);
  struct square product = new_square(3 * LARGE);
  for (int i = 0; i < 4; i++) OK(multiply(&product));
  CHECK(handled == 0);
}

static void scribble_on_a_large_frame(int signal) {
  volatile char frame[1 << 20];
  for (size_t i = sizeof frame; i > 0; i -= 64) frame[i - 1] = 0x5a;
  count(signal);
}

// SIGPROF comes to whichever thread is running, and SIGUSR1 to the callers.
static void interrupt_products(int flags) {
  struct crowd crowd;
  start_crowd(&crowd, 2, LARGE);
  provoke_collections(); // when Go would shrink their stacks
  struct square product = new_square(LARGE);
  handle(SIGUSR1, scribble_on_a_large_frame, flags);
  handle(SIGPROF, scribble_on_a_large_frame, flags);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_interval.tv_usec = 2000, .it_value.tv_usec = 2000}, NULL);
  for (int i = 0; handled < 200; i++) {
    pthread_kill(crowd.threads[i % 2], SIGUSR1);
    multiply_and_check(&product);
  }
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
  stop_crowd(&crowd);
}

TEST(signal_handler_with_a_large_frame) { interrupt_products(0); }

TEST(signal_handler_with_a_large_frame_and_onstack) { interrupt_products(SA_ONSTACK); }

static void touch_a_closed_page(void) { *(volatile char*)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1; }

static sigjmp_buf recovery;

static void recover(int signal) {
  sigset_t mask = current_mask();
  CHECK(sigismember(&mask, signal) && !sigismember(&mask, SIGUSR1));
  count(signal);
  siglongjmp(recovery, 1);
}

static void fault_and_recover(void) {
  handled = 0;
  check_new_square(SMALL);
  if (!sigsetjmp(recovery, true)) touch_a_closed_page();
  if (!sigsetjmp(recovery, true)) raise(SIGSEGV);
  CHECK(handled == 2);
  check_new_square(SMALL);
}

TEST(host_faults_reach_an_earlier_handler) {
  handle(SIGSEGV, recover, 0);
  fault_and_recover();
  CHECK(status_of_child(fault_and_recover) == 0);
}

TEST(host_faults_reach_a_later_handler) {
  check_new_square(SMALL);
  handle(SIGSEGV, recover, 0);
  fault_and_recover();
}

static void compute_then_fault(void) {
  check_new_square(SMALL);
  touch_a_closed_page();
}

static void compute_then_raise(void) {
  check_new_square(SMALL);
  raise(SIGSEGV);
}

static void check_killed_by_segv(void (*run)(void)) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  int status = status_of_child(run);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

TEST(host_faults_still_kill) {
  check_killed_by_segv(compute_then_fault);
  check_killed_by_segv(compute_then_raise);
  handle(SIGSEGV, count, SA_RESETHAND);
  check_killed_by_segv(compute_then_fault);
}

// glibc changes ids by signalling every thread, and waits for each.
TEST(setuid_reaches_our_threads) {
  struct crowd crowd;
  start_crowd(&crowd, 2, LARGE);
  for (int i = 0; i < 10; i++) CHECK(setuid(getuid()) == 0);
  stop_crowd(&crowd);
}
