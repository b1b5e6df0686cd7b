// The threads that run Go: the runtime's own, and the host's while they call us.

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "_cgo_export.h"
#include "float_state.h"
#include "guest.h"

int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int __real_pthread_key_create(pthread_key_t*, void (*)(void*));

static sigset_t block_signals(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

// Go's threads inherit their creator's signal mask and rounding mode. They must have neither the host's
// signals nor its modes.
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*), void* argument) {
  sigset_t mask = block_signals();
  float_state state = enter_default_float_state();
  int error = __real_pthread_create(thread, attributes, start, argument);
  restore_float_state(state);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  return error;
}

// Go makes one key, to learn when a host thread ends. blaslt_release_thread passes the news on instead, so
// that it comes before the signal stack goes, and never reaches a runtime that a fork has left behind.
static pthread_key_t go_key;
static void (*go_release_thread)(void*);

int __wrap_pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) {
  if (key == &blaslt_core.thread_key) return __real_pthread_key_create(key, destructor);
  int error = __real_pthread_key_create(key, NULL);
  go_key = *key;
  go_release_thread = destructor;
  return error;
}

struct host_thread {
  void* go_value;     // of go_key
  char* signal_stack; // its mapping, or NULL if the thread came with a signal stack
};

// As much as a default thread has. Pages that are never touched cost nothing.
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10, MAPPING_BYTES = GUARD_BYTES + STACK_BYTES };

static int host_threads;

// Go needs a signal stack to survive a fault, and would install one of 32 KB. The host's SA_ONSTACK
// handlers, which had the whole thread's stack until now, would overflow that.
static bool give_signal_stack(struct host_thread* thread) {
  stack_t current;
  sigaltstack(NULL, &current);
  if (!(current.ss_flags & SS_DISABLE)) return true;
  char* mapping = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return false;
  mprotect(mapping, GUARD_BYTES, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = mapping + GUARD_BYTES, .ss_size = STACK_BYTES}, NULL);
  thread->signal_stack = mapping;
  return true;
}

static void take_signal_stack(struct host_thread* thread) {
  if (!thread->signal_stack) return;
  stack_t current;
  sigaltstack(NULL, &current);
  bool in_place = current.ss_sp == thread->signal_stack + GUARD_BYTES;
  if (in_place && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0) return; // a handler is running on it
  munmap(thread->signal_stack, MAPPING_BYTES);
}

// Signals are blocked until the thread's goroutine has a stack that a handler fits on. Setting the mask
// again also undoes what Go did to it.
static bool adopt_thread(void) {
  struct host_thread* thread = calloc(1, sizeof *thread);
  if (!thread || !give_signal_stack(thread) || !spare_memory_for_go() || pthread_setspecific(blaslt_core.thread_key, thread) != 0) {
    if (thread) take_signal_stack(thread);
    free(thread);
    return false;
  }
  sigset_t mask = block_signals();
  float_state state = enter_default_float_state();
  blaslt_prepare_goroutine(__atomic_add_fetch(&host_threads, 1, __ATOMIC_RELAXED));
  thread->go_value = pthread_getspecific(go_key);
  restore_float_state(state);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  return true;
}

// That stack comes from Go's heap, so threads take turns, and each sees the memory that the last has left.
bool blaslt_adopt_thread(void) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&turn);
  bool adopted = adopt_thread();
  pthread_mutex_unlock(&turn);
  return adopted;
}

// A later destructor of the same thread may call us again. The thread is then adopted, and released, anew.
void blaslt_release_thread(void* thread) {
  sigset_t mask = block_signals();
  if (!blaslt_core.forked) {
    go_release_thread(((struct host_thread*)thread)->go_value);
    take_signal_stack(thread);
  }
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  __atomic_sub_fetch(&host_threads, 1, __ATOMIC_RELAXED);
  free(thread);
}
