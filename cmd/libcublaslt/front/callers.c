// Tells NVIDIA's libcublas from every other caller. It passes descriptors that it built itself, in NVIDIA's
// format, so its calls must go to NVIDIA's libcublasLt.

#include <link.h>

#include "backend/locate/find.h"
#include "front.h"

enum { PAGE_BITS = 12, VERDICTS = 1024, DESCRIPTORS = 256 };

// Each entry is the number of a page of code, doubled, plus 1 if the page is libcublas's.
static uintptr_t verdicts[VERDICTS];

enum { KEEP_LOOKING, IN_CUBLAS, ELSEWHERE };

static int locate(struct dl_phdr_info* object, size_t size, void* address) {
  (void)size;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
      return blaslt_is_library(object->dlpi_name, "libcublas", RELEASE) ? IN_CUBLAS : ELSEWHERE;
    }
  }
  return KEEP_LOOKING;
}

bool called_by_cublas(const void* return_address) {
  uintptr_t page = (uintptr_t)return_address >> PAGE_BITS;
  uintptr_t* slot = &verdicts[page % VERDICTS];
  uintptr_t verdict = __atomic_load_n(slot, __ATOMIC_RELAXED);
  if (verdict / 2 != page) {
    int begun = begin_loading();
    verdict = page * 2 + (dl_iterate_phdr(locate, (void*)return_address) == IN_CUBLAS);
    end_loading(begun);
    __atomic_store_n(slot, verdict, __ATOMIC_RELAXED);
  }
  return verdict % 2;
}

void forget_callers(void) {
  for (int i = 0; i < VERDICTS; i++) __atomic_store_n(&verdicts[i], 0, __ATOMIC_RELAXED);
}

// When a function of libcublas ends with a jump to us, the return address is its caller's. Such a call is
// known by its descriptor instead: these are the live ones that NVIDIA's library made for libcublas.
static const void* descriptors[DESCRIPTORS];
static int live_descriptors;

static bool replace_descriptor(const void* old, const void* new) {
  for (int i = 0; i < DESCRIPTORS; i++) {
    const void* seen = __atomic_load_n(&descriptors[i], __ATOMIC_RELAXED);
    if (seen == old && __atomic_compare_exchange_n(&descriptors[i], &seen, new, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return true;
    }
  }
  return false;
}

void remember_vendor_descriptor(const void* descriptor) {
  if (replace_descriptor(NULL, descriptor)) __atomic_add_fetch(&live_descriptors, 1, __ATOMIC_RELAXED);
}

void forget_vendor_descriptor(const void* descriptor) {
  if (descriptor && replace_descriptor(descriptor, NULL)) __atomic_sub_fetch(&live_descriptors, 1, __ATOMIC_RELAXED);
}

bool is_vendor_descriptor(const void* descriptor) {
  return descriptor && __atomic_load_n(&live_descriptors, __ATOMIC_RELAXED) && replace_descriptor(descriptor, descriptor);
}
