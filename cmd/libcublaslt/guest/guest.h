// Shared by the C files of this package.
#ifndef BLASLT_GUEST_H
#define BLASLT_GUEST_H

#include <stddef.h>

#include "core.h"

// The room that a host's signal handler finds on any stack of ours: that of a default thread.
// Pages that are never touched cost nothing.
#define HANDLER_STACK_BYTES (8 << 20)

extern struct core blaslt_core;

bool blaslt_adopt_thread(void);
void blaslt_release_thread(void* thread);
void blaslt_restore_file_limit(void);

#endif
