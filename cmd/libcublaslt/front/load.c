// Loads the Go core on the first call, and again on the first call in a forked child.

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "load.h"

// Where the core is, from the folder of the library that this file is compiled into.
#ifndef CORE_FILE
#define CORE_FILE "libblaslt-core.so"
#endif

struct core* running_core;
static struct core* first_core;
static char* core_path;

// Loaders share this lock and fork takes it alone. They cannot exclude each other: one of them may be in a
// constructor, holding the dynamic loader's lock, for which the other is waiting.
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
static __thread bool holds_fork_lock;

// The wait has an end because the loader may in turn be waiting for this thread: for the dynamic loader's
// lock if this is a constructor, or, before glibc 2.36, for the lock on the list of fork handlers.
static void before_fork(void) {
  holds_fork_lock = pthread_rwlock_timedwrlock(&fork_lock, &(struct timespec){.tv_sec = time(NULL) + 5}) == 0;
}

static void after_fork_in_parent(void) {
  if (holds_fork_lock) pthread_rwlock_unlock(&fork_lock);
}

static void after_fork_in_child(void) {
  pthread_rwlock_init(&fork_lock, NULL);
  if (first_core) first_core->abandon();
  if (running_core) running_core->abandon();
}

static void watch_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

// The core lies beside the front's real file, wherever the links to that are.
static void locate_core(void) {
  Dl_info self;
  if (__atomic_load_n(&core_path, __ATOMIC_ACQUIRE) || !dladdr(&core_path, &self)) return;
  char *front = realpath(self.dli_fname, NULL), *path, *unset = NULL;
  if (front && asprintf(&path, "%.*s/" CORE_FILE, (int)(strrchr(front, '/') - front), front) >= 0 &&
      !__atomic_compare_exchange_n(&core_path, &unset, path, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    free(path);
  }
  free(front);
}

// As a constructor, this runs before the host can change the directory that our name is relative to. It is
// called again later because another library's constructor may call us before ours has run.
__attribute__((constructor)) static void prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  locate_core();
}

int begin_loading(void) {
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  prepare();
  pthread_rwlock_rdlock(&fork_lock);
  return cancel_state;
}

void end_loading(int begun) {
  pthread_rwlock_unlock(&fork_lock);
  pthread_setcancelstate(begun, NULL);
}

static void* fail(char** reason, const char* text) {
  *reason = strdup(text);
  return NULL;
}

// Threads that race here all store the same values.
static struct core* bind_core(char** reason) {
  if (!core_path) return fail(reason, "the library's own file is gone, so " CORE_FILE " cannot be found");
  if (!room_for_go() && !dlopen(core_path, RTLD_NOW | RTLD_NOLOAD)) return fail(reason, NO_ROOM_FOR_GO);
  void* first = dlopen(core_path, RTLD_NOW | RTLD_LOCAL);
  struct core* core = first ? dlsym(first, "blaslt_core") : NULL;
  if (!core) return fail(reason, dlerror());
  first_core = core;
  void* handle = core->running_copy(first, core_path, reason);
  if (!handle) return NULL;
  for (struct function* function = core_functions; function->core_name; function++) {
    void* address = dlsym(handle, function->core_name);
    if (!address) return fail(reason, dlerror());
    function->core = address;
  }
  core = dlsym(handle, "blaslt_core");
  __atomic_store_n(&running_core, core, __ATOMIC_RELEASE);
  return core;
}

// The logger is in the core, so this is the one message that goes straight to stderr.
static void complain_once(const char* reason) {
  static bool complained;
  if (__atomic_exchange_n(&complained, true, __ATOMIC_RELAXED)) return;
  fputs("blaslt: cannot start: ", stderr);
  fputs(reason ? reason : "out of memory", stderr);
  fputs("\n", stderr);
}

bool start_core(void) {
  int callers_errno = errno, begun = begin_loading();
  char* reason = NULL;
  struct core* core = __atomic_load_n(&running_core, __ATOMIC_ACQUIRE);
  if (!core || core->forked) core = bind_core(&reason);
  bool ready = core && (pthread_getspecific(core->thread_key) || core->adopt_thread());
  if (!ready) complain_once(reason);
  free(reason);
  end_loading(begun);
  errno = callers_errno;
  return ready;
}
