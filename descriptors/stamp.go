package descriptors

import "github.com/blaslt/blaslt/backend"

// A stamp tells whether a matmul's descriptors are those of an earlier call, unedited. The zero stamp matches none.
type stamp struct {
	handles     [5]backend.Addr
	slots       [5]*slot
	generations uintptr // their sum, which any edit raises
}

// set leaves the zero stamp if a descriptor is in the caller's bytes, which can change unseen.
func (s *stamp) set(handles *[5]backend.Addr) {
	s.handles, s.generations = *handles, 0
	for i, handle := range handles {
		if s.slots[i] = liveSlot(handle); s.slots[i] == nil {
			*s = stamp{}
			return
		}
		s.generations += s.slots[i].generation
	}
}

func (s *stamp) matches(handles *[5]backend.Addr) bool {
	var generations uintptr
	for i, slot := range &s.slots {
		if slot == nil || handles[i] != s.handles[i] || slot.handle.Load() != uintptr(handles[i]) {
			return false
		}
		generations += slot.generation
	}
	return generations == s.generations
}
