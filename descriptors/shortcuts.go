package descriptors

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
)

// shortcutRules lets the front create and fill one kind of descriptor without entering Go.
// cmd/libcublaslt/front/shortcuts.c reads them.
type shortcutRules struct {
	defaults [bodyBytes]byte
	places   [abi.Latest - oldestRelease + 1][attributeLimit]struct{ offset, size uint8 }
}

// These fail to compile when the sizes are no longer those that the front assumes.
var (
	_ = [1]int{}[bodyBytes-240]
	_ = [1]int{}[unsafe.Sizeof(Layout{})-96]
	_ = [1]int{}[unsafe.Sizeof(Preference{})-96]
	_ = [1]int{}[unsafe.Sizeof(shortcutRules{})-(240+3*64*2)]
)

func (k *Kind[T]) publish(t *table) {
	rules := &t.rules[k.id-1]
	copy(rules.defaults[:], bytesOf(&k.Default))
	for release, attributes := range k.byNumber {
		for number, a := range attributes {
			if place := &rules.places[release][number]; a != nil {
				place.offset, place.size = uint8(a.offset), uint8(a.size)
			}
		}
	}
}

// AllowShortcuts says whether the front may do so. Without memory for the table, it never does.
func AllowShortcuts(allowed bool) {
	t, err := mapOnce[table](tableRoot)
	if err != nil {
		return
	}
	if !allowed {
		t.open.Store(0)
	} else if t.open.Load() == 0 {
		Layouts.publish(t)
		Matmuls.publish(t)
		Preferences.publish(t)
		t.open.Store(1)
	}
}

// AllowReplays lets the front repeat calls that the core has seen, until ForgetReplays.
func AllowReplays() {
	if t := currentTable(); t != nil && t.epoch.Load()%2 == 0 {
		t.epoch.Or(1)
	}
}

// ForgetReplays is for a change of settings.
func ForgetReplays() {
	if t := currentTable(); t != nil {
		t.epoch.Store((t.epoch.Load() | 1) + 1)
	}
}
