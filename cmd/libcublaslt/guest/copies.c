// One running copy of the core for each process. After fork, Go's threads are gone and their locks may be
// held, so the child abandons its parent's copy and loads a new one.

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

static uint64_t table_root[16];
static struct rlimit host_file_limit;

// These three matter in the first core only.
static int forks;         // grows with each generation
static int copy_fd = -1;  // the descriptor that this process's copy is, or was, loaded from
static void* copy_handle; // that copy, once it is loaded

static int copy_to_memory(const char* path) {
  int from = open(path, O_RDONLY | O_CLOEXEC);
  if (from < 0) return -1;
  int to = syscall(SYS_memfd_create, "libblaslt-core.so", MFD_CLOEXEC);
  ssize_t sent = to < 0 ? -1 : 1;
  while (sent > 0) sent = sendfile(to, from, NULL, 1 << 30);
  int cause = errno;
  close(from);
  if (sent < 0 && to >= 0) close(to);
  errno = cause;
  return sent < 0 ? -1 : to;
}

// dlopen answers a name that it has seen with the old library, and an ancestor may have used the same
// descriptor. Extra slashes make the name new.
static void* open_descriptor(int fd) {
  char name[forks + 32];
  int length = sprintf(name, "/proc/self/fd/");
  memset(name + length, '/', forks);
  sprintf(name + length + forks, "%d", fd);
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

// No lock is held around dlopen: a constructor that calls us already holds the loader's. Threads that race
// here agree on one descriptor, and dlopen gives them all one library.
static void* running_copy(void* first, const char* path, char** reason) {
  if (!blaslt_core.forked) return first;
  void* handle = __atomic_load_n(&copy_handle, __ATOMIC_ACQUIRE);
  if (handle) return handle;
  if (!room_for_go()) {
    *reason = strdup(NO_ROOM_FOR_GO);
    return NULL;
  }

  int mine = copy_to_memory(path), agreed = -1;
  if (mine < 0) {
    if (asprintf(reason, "cannot copy %s for a forked child: %m", path) < 0) *reason = NULL;
    return NULL;
  }
  if (__atomic_compare_exchange_n(&copy_fd, &agreed, mine, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) agreed = mine;
  handle = open_descriptor(agreed);
  if (handle) {
    struct core* copy = dlsym(handle, "blaslt_core");
    __atomic_store_n(&copy->table_root, blaslt_core.table_root, __ATOMIC_RELAXED);
    __atomic_store_n(&copy_handle, handle, __ATOMIC_RELEASE);
  } else {
    *reason = strdup(dlerror());
    if (agreed == mine) __atomic_store_n(&copy_fd, -1, __ATOMIC_RELEASE);
  }
  close(mine);
  return handle;
}

static void abandon(void) {
  blaslt_core.forked = true;
  forks++;
  copy_fd = -1;
  copy_handle = NULL;
}

struct core blaslt_core = {
    .running_copy = running_copy, .abandon = abandon, .adopt_thread = blaslt_adopt_thread, .table_root = table_root};

// Package syscall raises the limit on open files as it starts, which breaks hosts that use select.
void blaslt_restore_file_limit(void) { setrlimit(RLIMIT_NOFILE, &host_file_limit); }

// The priority puts this before the constructor that starts Go.
__attribute__((constructor(101))) static void start_core(void) {
  getrlimit(RLIMIT_NOFILE, &host_file_limit);
  pthread_key_create(&blaslt_core.thread_key, blaslt_release_thread);
}
