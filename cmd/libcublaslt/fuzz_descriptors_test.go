package main

import (
	"bytes"
	"encoding/binary"

	"github.com/blaslt/blaslt/abi"
)

// The slots for a product's descriptors. The first four are its layouts, in the order of backend.Role.
const (
	matmulSlot = iota + 4
	transformSlot
	preferenceSlot
	emulationSlot
	slots
)

type accessors struct {
	set func(release int32, handle uintptr, attribute int32, value uintptr, size uint64) int32
	get func(release int32, handle uintptr, attribute int32, value uintptr, size uint64, written uintptr) int32
}

type descriptorKind struct {
	accessors
	attributes int
	create     func(release int32, result uintptr) int32
	init       func(release int32, room uintptr, size uint64) int32
	destroy    func(release int32, handle uintptr) int32
}

var layoutKind = &descriptorKind{
	accessors{cublasLtMatrixLayoutSetAttribute_core, cublasLtMatrixLayoutGetAttribute_core}, 14,
	func(r int32, to uintptr) int32 { return cublasLtMatrixLayoutCreate_core(r, to, 0, 0, 0, 0) },
	func(r int32, to uintptr, size uint64) int32 {
		return cublasLtMatrixLayoutInit_internal_core(r, to, size, 0, 0, 0, 0)
	},
	cublasLtMatrixLayoutDestroy_core,
}

var slotKinds = [slots]*descriptorKind{layoutKind, layoutKind, layoutKind, layoutKind, {
	accessors{cublasLtMatmulDescSetAttribute_core, cublasLtMatmulDescGetAttribute_core}, 41,
	func(r int32, to uintptr) int32 { return cublasLtMatmulDescCreate_core(r, to, int32(abi.Compute32F), 0) },
	func(r int32, to uintptr, size uint64) int32 {
		return cublasLtMatmulDescInit_internal_core(r, to, size, int32(abi.Compute32F), 0)
	},
	cublasLtMatmulDescDestroy_core,
}, {
	accessors{cublasLtMatrixTransformDescSetAttribute_core, cublasLtMatrixTransformDescGetAttribute_core}, 4,
	func(r int32, to uintptr) int32 { return cublasLtMatrixTransformDescCreate_core(r, to, 0) },
	func(r int32, to uintptr, size uint64) int32 {
		return cublasLtMatrixTransformDescInit_internal_core(r, to, size, 0)
	},
	cublasLtMatrixTransformDescDestroy_core,
}, {
	accessors{cublasLtMatmulPreferenceSetAttribute_core, cublasLtMatmulPreferenceGetAttribute_core}, 16,
	cublasLtMatmulPreferenceCreate_core, cublasLtMatmulPreferenceInit_internal_core, cublasLtMatmulPreferenceDestroy_core,
}, {
	accessors{cublasLtEmulationDescSetAttribute_core, cublasLtEmulationDescGetAttribute_core}, 6,
	cublasLtEmulationDescCreate_core, cublasLtEmulationDescInit_internal_core, cublasLtEmulationDescDestroy_core,
}}

// An object is what the program knows about a descriptor. A NULL one has no kind.
type object struct {
	kind   *descriptorKind
	handle uintptr
	room   int // how many of the caller's bytes it lives in; 0 when it came from Create
	live   bool
}

func (m *machine) usable(slot int) bool {
	return m.slots[slot].live && m.slots[slot].kind == slotKinds[slot]
}

func (m *machine) create(slot int) {
	m.want(abi.Success, slotKinds[slot].create(m.release, m.at(resultAt)))
	m.slots[slot] = &object{kind: slotKinds[slot], handle: m.result(), live: true}
	m.created = append(m.created, m.slots[slot])
}

// replace puts a descriptor in the caller's bytes, and copies into it what fits of the one before.
func (m *machine) replace() {
	slot, size := m.below(slots), []int{64, 80, 96, 112, 184, 256, m.below(256)}[m.below(7)]
	kind, old, room := slotKinds[slot], m.slots[slot], roomsAt+slot*roomBytes
	if old.handle == m.at(room) {
		return
	}
	clear(m.bytes(room+size, roomBytes-size))
	fresh := &object{kind, m.at(room), size, m.succeeded(kind.init(m.release, m.at(room), uint64(size)))}
	if !fresh.live {
		clear(m.bytes(room, roomBytes))
	}
	for i, other := range m.slots {
		if i == slot || other.handle == fresh.handle {
			m.slots[i] = fresh
		}
	}
	for attribute := range int32(kind.attributes) {
		if kind.get(m.release, old.handle, attribute, 0, 0, m.at(resultAt)) == 0 {
			m.want(abi.Success, kind.get(m.release, old.handle, attribute, m.at(valueAt), uint64(m.result()), 0))
			m.succeeded(kind.set(m.release, fresh.handle, attribute, m.at(valueAt), uint64(m.result())))
		}
	}
	if rest := m.bytes(room+size, roomBytes-size); !bytes.Equal(rest, make([]byte, len(rest))) {
		m.Fatalf("a descriptor of %d bytes wrote past them", size)
	}
}

// misplace makes a slot NULL, or gives it the descriptor of another.
func (m *machine) misplace() {
	to, from := m.below(slots), m.below(slots+2)
	if m.slots[to] = new(object); from < slots {
		m.slots[to] = m.slots[from]
	}
}

func (m *machine) destroy() {
	slot := m.below(slots)
	o, want := m.slots[slot], abi.InvalidValue
	if o.handle == 0 || m.usable(slot) && o.room == 0 {
		want, o.live = abi.Success, false
	}
	m.want(want, slotKinds[slot].destroy(m.release, o.handle))
}

func (m *machine) destroyAll() {
	for _, o := range m.created {
		if o.live {
			m.want(abi.Success, o.kind.destroy(m.release, o.handle))
		}
	}
	m.want(abi.Success, cublasLtDestroy_core(m.release, m.handle))
}

func (m *machine) setAttribute() {
	const emulationDescriptor = 38 // the one pointer that is followed even by the heuristic
	slot := m.below(slots+4) % slots
	if m.below(3) == 0 {
		slot = matmulSlot
	}
	kind, attribute := slotKinds[slot], int32(m.below(slotKinds[slot].attributes+2)-1)
	if slot == matmulSlot && attribute == emulationDescriptor {
		m.put(slot, attribute, int64(m.slots[emulationSlot].handle))
	} else if m.exchange(kind.accessors, m.slots[slot].handle, attribute) && !m.usable(slot) {
		m.Fatalf("slot %d accepts an attribute, but holds %+v", slot, m.slots[slot])
	}
}

// put sets an attribute of whatever size it has, if the release and the descriptor have it.
func (m *machine) put(slot int, attribute int32, value int64) {
	kind, handle := slotKinds[slot], m.slots[slot].handle
	binary.LittleEndian.PutUint64(m.bytes(valueAt, 8), uint64(value))
	if m.succeeded(kind.get(m.release, handle, attribute, 0, 0, m.at(resultAt))) {
		m.succeeded(kind.set(m.release, handle, attribute, m.at(valueAt), uint64(m.result())))
	}
}

func (m *machine) putAll(slot int, values map[int32]int64) {
	for attribute, value := range values {
		m.put(slot, attribute, value)
	}
}
