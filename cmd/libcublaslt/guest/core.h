// What a front sees of a loaded core.
#ifndef BLASLT_CORE_H
#define BLASLT_CORE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>

// Each copy of libblaslt-core.so exports one of these as blaslt_core. All fronts open the same file and
// so meet in the same one, the first. A forked child adds a copy, because Go's threads do not survive fork.
struct core {
  bool forked;              // this copy's runtime was left behind in a parent process
  pthread_key_t thread_key; // has a value on the threads that adopt_thread has seen

  // Returns the dlopen handle of the copy that runs in this process, or NULL with a reason to free.
  // It is called on the first core, with that core's handle and file.
  void* (*running_copy)(void* first, const char* path, char** reason);

  // Sets forked. Fronts call it in the child: a fork that waits for a load would miss a handler of the core's own.
  void (*abandon)(void);

  // Makes the calling thread fit to run Go. It fails only for lack of memory.
  bool (*adopt_thread)(void);

  void* table_root; // 128 bytes that every copy shares with the first
};

#define NO_ROOM_FOR_GO "Go needs 1.6 GB of address space and 128 MiB of data, which ulimit -v or -d does not leave"

static inline bool can_map(size_t bytes, int protection) {
  void* probe = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

// Go ends the process if it cannot grow its heap or start a thread. backend/memory.go has the same number.
static inline bool spare_memory_for_go(void) { return can_map(128 << 20, PROT_READ | PROT_WRITE); }

// It also reserves address space as it starts.
static inline bool room_for_go(void) { return can_map(1600 << 20, PROT_NONE) && spare_memory_for_go(); }

#endif
